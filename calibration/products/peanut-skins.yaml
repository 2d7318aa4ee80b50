# Red-skinned kernels by the share of the visible skin that is lost: below, near or above a threshold of 20%.
# There is no model, so this finds no mould or stones. The threshold is an example: set it to your buyer's.
bare_green_to_red: 0.75   # a pixel is bare kernel if its green is over this share of its red
fallback: reject
grades:
  - {name: below, outlet: accept, skin_damage: {max: 0.15}}
  - {name: near, outlet: rework, skin_damage: {min: 0.15, max: 0.25}}
  - {name: above, outlet: reject, skin_damage: {min: 0.25}}
