# What PA learns from, in place of AlexNet's ImageNet weights. It needs no download.
network: mobile
magnify: 0.5
epochs: 10
min_steps: 200
max_steps: 800
batch: 32
weight_decay: 0.05
smoothing: 0.05
