# The first stages of MobileNetV4-small, whose ImageNet weights come with sorter.
credit: Starting weights from timm's mobilenetv4_conv_small.e2400_r224_in1k (Ross Wightman, Apache-2.0, ImageNet-1k).
network: mobile
area_px: 6144
blue_belt_rim_px: 2
backdrop_reference: true
augment: {brightness: 0.2, contrast: 0.2, tint: 0.05, zoom: 0.05, blur_px: 0.9, rough: 0.15}
relight: true
mixed_setups: true
validation_share: 0.1
epochs: 70
min_steps: 1500
max_steps: 5000
batch: 32
rate: 0.002
weight_decay: 0.05
smoothing: 0.05
mixup: 0.3
strangers: 0.08
second_look_below: 0.7
four_looks_below: 0.6
looks_within: 1.5
first_stage_steps: 1500
int8: true
