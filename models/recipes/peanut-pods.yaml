# The shipped pod model. Its pictures are rendered by benchmarks/shipped_models.py.
notes: Simulated. Taught on rendered pods alone, so it has never seen a real one; teach your own before sorting.
credit: Starting weights from timm's mobilenetv4_conv_small.e2400_r224_in1k (Ross Wightman, Apache-2.0, ImageNet-1k).
network: mobile
size_px: [80, 48]
augment: {zoom: 0.015, brightness: 0.25, tint: 0.06, retrace: 0.5}
validation_share: 0.2
epochs: 20
batch: 48
rate: 0.003
weight_decay: 0.05
smoothing: 0.05
strangers: 0.1
int8: true
