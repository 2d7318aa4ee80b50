# ResNet-50 with an added skip, dropout, and the pairwise confusion loss, from random weights.
# Ours, where the paper is silent: where the skip runs, dropout after each of the four stages, the spread and the schedule.
credit: Method of Lü, Zhang, Jia and Ma, on an improved ResNet for corn seed.
network: corn-resnet50
start_sigma: 0.05
size_px: [96, 96]
epochs: 20
batch: 32
optimiser: sgd
rate: 0.005
weight_decay: 0.0005
confusion: 0.1
augment: {turn_deg: 15, shift: 0.05, zoom: 0, tint: 0, blur_px: 0, noise: 0, retrace: 0}
