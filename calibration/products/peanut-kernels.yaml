# Blanched peanut kernels: sound ones fall through, and everything else is blown out.
# The model knows blanched kernels only. Teach your own for kernels in their skins.
model: peanut-kernels
allowed_loss: 0.02   # of held-out sound kernels, which are mostly of one easy run; the mean over their runs is about 3%
max_defect_threshold: 0.98  # the model takes eight classes as equally common, so its defect scores run high
novelty_threshold: 3 # with so small an allowance, one odd held-out kernel would set this
grams_per_mm2: 0.006 # nominal, for an ellipsoid 8.5 mm thick at 1.05 g/cm3; weigh a sample and correct it
fallback: reject
grades:              # raise a defect's `sensitivity` above 1 to remove more of it, at more loss
  - {name: sound, outlet: accept}
  - {name: mouldy, outlet: reject, sensitivity: 3}
  - {name: skin-on, outlet: reject}
  - {name: sprouted, outlet: reject}
  - {name: blistered, outlet: reject}
  - {name: spotted, outlet: reject}
  - {name: oil-stained, outlet: reject}
  - {name: white-patch, outlet: reject}
