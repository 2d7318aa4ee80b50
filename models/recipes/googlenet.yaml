# GoogLeNet, trained as PA is. The model hub has no weights for it: give torchvision's with --weights, or it is distilled.
credit: Method of Zhang, Li, Hao, Sun, Li and Han, Transactions of the CSAE 36(23), 2020, doi:10.11975/j.issn.1002-6819.2020.23.020.
network: googlenet
dropout: [0.4]
teacher: teacher
transfer_steps: 1000
size_px: [224, 224]
validation_share: 0.2
epochs: 12
min_steps: 360   # the paper's 2,100 augmented pictures, 12 times
batch: 70
optimiser: sgd
momentum: 0.8
rate: 0.001
head_rate_factor: 20
weight_decay: 0.0005
decay: 0.1
decay_epochs: 4
augment: {turn_deg: 15, shift: 0.05, zoom: 0, tint: 0, blur_px: 0, noise: 0, retrace: 0}
