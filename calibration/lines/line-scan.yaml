# A line-scan camera over a belt 513 mm wide.
camera: {kind: line, mm_per_px: 0.18, lines_per_s: 5300}
transport: {direction: down, speed_m_s: 0.95}
ejectors:
  - {name: reject, distance_mm: 300, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 64, open_lag_ms: 2, close_lag_ms: 2}
