# What the shipped kernel model learns from: its own network, on crops magnified to three times the pixels.
network: mobile
magnify: 1.75
augment: {turn_deg: 6, zoom: 0.08, contrast: 0.12, tint: 0.05, blur_px: 0.6, retrace: 0.25}
max_steps: 5000
batch: 32
weight_decay: 0.05
smoothing: 0.05
balance: 1
