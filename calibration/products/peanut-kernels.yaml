# Blanched peanut kernels: sound ones fall through, and everything else is blown out.
# The model knows blanched kernels only. Teach your own for kernels in their skins.
model: peanut-kernels
allowed_loss: 0.03   # of sound kernels
grams_per_mm2: 0.006 # nominal, for an ellipsoid 8.5 mm thick at 1.05 g/cm3; weigh a sample and correct it
fallback: reject
grades:              # raise a defect's `sensitivity` above 1 to remove more of it, at more loss
  - {name: sound, outlet: accept}
  - {name: mouldy, outlet: reject}
  - {name: skin-on, outlet: reject}
  - {name: sprouted, outlet: reject}
  - {name: blistered, outlet: reject}
  - {name: spotted, outlet: reject}
  - {name: oil-stained, outlet: reject}
  - {name: white-patch, outlet: reject}
