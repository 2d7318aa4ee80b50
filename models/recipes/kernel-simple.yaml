# The simplified kernel network: two convolutions and two dense layers.
# Ours, where the paper is silent: Adam, with the L2 weight as decoupled decay; the rate decays each epoch; the epochs.
credit: Method of Wang Yanbing, on deep learning for sorting granular produce.
network: kernel-simple
hidden: [1024]
size_px: [100, 100]
validation_share: 0.2
epochs: 30
min_steps: 600
batch: 55
optimiser: adamw
rate: 0.001
head_rate_factor: 0.05   # ours too: at the full rate, Adam kills every ReLU of a layer with 40,000 inputs
decay: 0.99
weight_decay: 0.1
averaging: 0.99
augment: {turn_deg: 15, shift: 0.05, zoom: 0, tint: 0, blur_px: 0, noise: 0, retrace: 0}
