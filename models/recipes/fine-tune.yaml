# Plain fine-tuning. `--recipe NAME` uses this for any timm model, with NAME as the network.
network: mobilenetv3_small_100.lamb_in1k
area_px: 16384
epochs: 10
min_steps: 200
batch: 32
rate: 0.001
weight_decay: 0.05
smoothing: 0.05
