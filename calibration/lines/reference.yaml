# The line that `sorter bench` simulates: a belt 538 mm wide at 3 m/s, seen as 1920x600 pixels.
name: reference
camera: {kind: area, mm_per_px: 0.28, frames_per_s: 100}
transport: {direction: down, speed_m_s: 3.0}
ejectors:
  - {name: reject, distance_mm: 300, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 64, open_lag_ms: 2, close_lag_ms: 2}
