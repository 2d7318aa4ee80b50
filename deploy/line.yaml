# The machine. Replace every figure with your own, then run `sorter calibrate`.
name: line
camera:
  kind: area
  source: /dev/v4l/by-id/your-camera   # `sorter cameras` lists them
  mm_per_px: 0.28
  frames_per_s: 100
transport: {direction: down, speed_m_s: 3.0}
ejectors:
  - {name: reject, distance_mm: 300, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 16, open_lag_ms: 2, close_lag_ms: 2}
board:
  port: /dev/sorter-board
