# The line that `sorter demo` simulates: pods on a black belt 269 mm wide, seen as 960x600 pixels.
# Four banks make five bins, since the first grade falls through. Damaged and doubtful pods go to `reject`.
name: demo
camera: {kind: area, mm_per_px: 0.28, frames_per_s: 30}
transport: {direction: down, speed_m_s: 0.6}
ejectors:
  - {name: reject, distance_mm: 400, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: fourth, distance_mm: 470, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: third, distance_mm: 540, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
  - {name: second, distance_mm: 610, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32, open_lag_ms: 2, close_lag_ms: 2}
# The belt is slow and the banks are far, so a busy PC may take its time. A real line keeps the defaults: 20 and 150 ms.
grading: {budget_ms: 250, threads: 1}
board: {heartbeat_ms: 3000}
