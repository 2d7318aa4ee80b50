# A line with no hardware, for trying the daemon:  sorter run --line virtual --product peanut-pods
name: virtual
camera:
  kind: area
  mm_per_px: 0.28
  frames_per_s: 30
  source: simulator
  simulation: {items: pods, belt: black}
transport: {direction: down, speed_m_s: 0.6}
ejectors:
  - {name: reject, distance_mm: 400, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: fourth, distance_mm: 470, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: third, distance_mm: 540, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: second, distance_mm: 610, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
grading: {budget_ms: 300}
board: {port: virtual, heartbeat_ms: 1000}   # lenient, since this PC has other work to do
supervision: {feeder_distance_mm: 0}
