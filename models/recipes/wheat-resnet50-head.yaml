# ResNet-50 from ImageNet, its head alone trained, with early stopping.
# Ours, where the paper is silent: the dropout, the batch, and shifts and zooms for its random crops.
credit: Method of Li, Ma, Li, Feng and Zhao, on wheat variety identification by transfer learning, 2023.
network: resnet50.tv_in1k
frozen: [all]
dropout: [0.5]
size_px: [224, 224]
validation_share: 0.11
epochs: 100
patience: 12
batch: 32
optimiser: adam
rate: 0.0001
decay: 1
augment: {turn_deg: 0, shift: 0.08, zoom: 0.08, tint: 0, blur_px: 0, noise: 0, retrace: 0}
