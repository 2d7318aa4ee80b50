# A line with no hardware that feeds rendered kernels, for docs/walk-through.md.
name: virtual-kernels
camera:
  kind: area
  mm_per_px: 0.28
  frames_per_s: 20
  source: simulator
  simulation:
    items: kernels
    belt: blue
    items_per_s: 60
    mix: {sound: 85, split: 5, skin-damaged: 5, mouldy: 5}
transport: {direction: down, speed_m_s: 0.5}
ejectors:
  - {name: reject, distance_mm: 500, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 16, open_lag_ms: 2, close_lag_ms: 2}
grading: {budget_ms: 400}
board: {port: virtual, heartbeat_ms: 1500}   # lenient, since this PC has other work to do
supervision: {feeder_distance_mm: 0}
