# ResNet-50 from ImageNet on whole pictures, with its early stages frozen and a two-layer head.
# Ours, where the paper is silent: the head's width and dropout, and the epochs.
credit: Method of Liu, Zhang, Xu and Guo, on an improved ResNet-50 for cherry leaves, 2022.
network: resnet50.tv_in1k
frozen: [conv1, bn1, layer1, layer2]
hidden: [512]
dropout: [0.3, 0.3]
whole_picture: true
size_px: [224, 224]
validation_share: 0.2
epochs: 30
batch: 16
optimiser: sgd
momentum: 0.9
rate: 0.0001
decay: 1
augment: {turn_deg: 30, shift: 0.1, zoom: 0, tint: 0.05, blur_px: 0, noise: 0, retrace: 0}
