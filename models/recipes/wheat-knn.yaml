# Nearest neighbours on 28 measured features of colour, shape and texture.
credit: Method of Li, Ma, Li, Feng and Zhao, on wheat variety identification by transfer learning, 2023.
network: knn
validation_share: 0.11
augment: {turn_deg: 8, shift: 0.03, zoom: 0, tint: 0, blur_px: 0, noise: 0, retrace: 0}
