# A compact network in PA's style, from random weights and in fp32. The benchmark's library pipelines use it.
network: plain
size_px: [96, 48]
rim_px: 2
epochs: 80
augment: {turn_deg: 10, zoom: 0.1, stretch: 0.1, brightness: 0.25, contrast: 0.2, tint: 0.06}
min_steps: 600
rate: 0.004
weight_decay: 0.05
smoothing: 0.05
balance: 1
