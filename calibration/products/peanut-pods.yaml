# Pods into five bins. The model knows real shells, but nearly all its deformity and damage were made up.
# Stones, sticks and loose kernels are foreign matter, and go to the fallback.
model: peanut-pods
allowed_loss: 0.01
fallback: reject
grades:
  - {name: first, outlet: accept}                    # sound, 38 mm or longer
  - {name: second, outlet: second, saleable: true}   # sound, 31 to 36 mm
  - {name: third, outlet: third, saleable: true}     # sound, up to 29 mm
  - {name: fourth, outlet: fourth}                   # deformed
  - {name: fifth, outlet: reject}                    # damaged
