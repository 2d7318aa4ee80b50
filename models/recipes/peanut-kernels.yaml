# The shipped kernel model. benchmarks/shipped_models.py adds the line's views of each kernel, and unlabelled ones.
notes: Knows blanched kernels only, from one machine's photos at an assumed 0.14 mm a pixel. Teach your own for any other.
credit: >-
  Photos, labels and belt footage from github.com/jvyou/Peanut-and-bean-sorting, which states no licence. Distilled
  from timm's convnext_tiny.fb_in22k (Liu et al., Apache-2.0, ImageNet-22k).
network: residual
size_px: [96, 48]
rim_px: 2
augment: {turn_deg: 10, zoom: 0.12, stretch: 0.12, warp: 0.06, brightness: 0.25, contrast: 0.2, tint: 0.06, blur_px: 0.6,
          retrace: 0.25, rough: 0.2}
validation_share: 0.12
teacher: peanut-kernels-teacher
epochs: 10000
max_steps: 45000
repeat_steps: 7400
mixup: 0.7
batch: 512
rate: 0.004
weight_decay: 0.05
smoothing: 0.05
balance: 1
strangers: 0.08
second_look_below: 0.7
four_looks_below: 0.6
looks_within: 1.5
first_stage_steps: 15000
int8: true
