# Pods into five bins. The model is simulated: it was taught on rendered pods, and has never seen a real one.
model: peanut-pods
allowed_loss: 0.01
fallback: reject
grades:
  - {name: first, outlet: accept}                    # sound, 38 mm or longer
  - {name: second, outlet: second, saleable: true}   # sound, 31 to 36 mm
  - {name: third, outlet: third, saleable: true}     # sound, up to 29 mm
  - {name: fourth, outlet: fourth}                   # deformed
  - {name: fifth, outlet: reject}                    # damaged
