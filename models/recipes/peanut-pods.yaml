# The shipped pod model. Its pictures are made by benchmarks/pod_pictures.py.
notes: >-
  Real: the shells and shapes of 22 pods in one photo and of 19 photos of one pod, some of them of the same pod; and, as
  foreign matter, blanched kernels, corn and coffee beans. Made: every size, the light, the backdrops, nearly all
  deformity and damage, a third of the pods, and all stones and sticks. One deformed and one mouldy pod were real,
  and are model-labelled. Its grades have not been checked against graded real pods;
  teach your own before sorting.
credit: >-
  Pods from github.com/nkgarrity/Peanut-Pod-MRCNN and github.com/Gelboo/Orange_Potato_Peanuts_detection, and kernels from
  github.com/jvyou/Peanut-and-bean-sorting; none states a licence. Coffee from github.com/tanius/smallopticalsorter
  (Unlicense). Corn appears to be from Avuçlu, Taşdemir and Köklü, doi:10.1007/s00217-022-04181-x (citation requested).
  Starting weights from timm's mobilenetv4_conv_small.e2400_r224_in1k (Ross Wightman, Apache-2.0, ImageNet-1k).
network: mobile
size_px: [96, 48]
augment: {zoom: 0.01, brightness: 0.15, tint: 0.04, retrace: 0.4, rough: 0.2, blurred: 0.05}
validation_share: 0.12
epochs: 8
batch: 64
rate: 0.003
weight_decay: 0.05
smoothing: 0.05
strangers: 0.05
int8: true
