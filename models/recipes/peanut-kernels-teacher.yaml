# What the shipped kernel model learns from: ConvNeXt-tiny from ImageNet-22k, on crops magnified to twice the size.
network: convnext_tiny.fb_in22k
magnify: 2
drop_path: 0.1
augment: {turn_deg: 10, zoom: 0.12, stretch: 0.12, brightness: 0.25, contrast: 0.2, tint: 0.08, blur_px: 0.6, retrace: 0.25}
max_steps: 2000
batch: 96
mixup: 0.15
rate: 0.0002
head_rate_factor: 10
weight_decay: 0.05
smoothing: 0.05
balance: 1
