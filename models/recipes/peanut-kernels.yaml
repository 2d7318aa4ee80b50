# The shipped kernel model. benchmarks/shipped_models.py adds each kernel as the line sees it to its photo.
notes: Knows blanched kernels only, from one machine's photos at an assumed 0.14 mm a pixel. Teach your own for any other.
credit: >-
  Photos and labels from github.com/jvyou/Peanut-and-bean-sorting, which states no licence. Starting weights from
  timm's mobilenetv4_conv_small.e2400_r224_in1k (Ross Wightman, Apache-2.0, ImageNet-1k).
network: mobile
size_px: [96, 48]
augment: {turn_deg: 6, zoom: 0.08, contrast: 0.12, tint: 0.05, blur_px: 0.6, retrace: 0.25, rough: 0.3}
validation_share: 0.12
teacher: peanut-kernels-teacher
max_steps: 6000
mixup: 0.2
batch: 48
rate: 0.004
weight_decay: 0.05
smoothing: 0.05
balance: 1
strangers: 0.08
int8: true
