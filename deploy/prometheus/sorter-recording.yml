groups:
  - name: sorter-recording
    rules:
      - record: instance:sorter_answers:bool
        expr: sorter_up{job="sorter"} or up{job="sorter"}

      # A line that does not answer is `offline`, so that it never drops out of a list.
      - record: instance:sorter_state:present
        expr: >
          sorter_state{job="sorter"} == 1
          or label_replace(1 - (instance:sorter_answers:bool == 0), "state", "offline", "", "")

      - record: instance:sorter_items:rate1m
        expr: sum without (outcome) (rate(sorter_items_total{job="sorter"}[1m]))

      # By grade, and not by outcome: a saleable grade with a bin of its own is ejected too.
      - record: instance:sorter_rejects:rate1m
        expr: >
          sum without (grade) (rate(sorter_grade_items_total{job="sorter"}[1m]) * (1 - sorter_grade_saleable))

      - record: instance:sorter_reject_share:ratio1m
        expr: instance:sorter_rejects:rate1m / (instance:sorter_items:rate1m > 0)

      # A dry run's items escape on purpose, into rework.
      - record: instance:sorter_escaped:rate1m
        expr: >
          sum without (outcome) (rate(sorter_items_total{job="sorter", outcome="escaped"}[1m]))
          - sum without (reason) (rate(sorter_reason_items_total{job="sorter", reason="dry-run"}[1m]))

      - record: job:sorter_lines:count
        expr: count by (job, state) (instance:sorter_state:present)

      - record: job:sorter_items:sum
        expr: sum by (job, outcome) (sorter_items_total{job="sorter"})

      - record: job:sorter_items:rate1m
        expr: sum by (job) (instance:sorter_items:rate1m)

      - record: job:sorter_reject_share:ratio1m
        expr: sum by (job) (instance:sorter_rejects:rate1m) / (job:sorter_items:rate1m > 0)

      # Each lot's worst verdict on any line. `sorter report` judges the lines' shares together.
      - record: job:sorter_lot_verdict:worst
        expr: >
          max by (job, lot, verdict) (sorter_lot_verdict{job="sorter", verdict="fail"})
          or on (job, lot) max by (job, lot, verdict) (sorter_lot_verdict{job="sorter", verdict="undecided"})
          or on (job, lot) max by (job, lot, verdict) (sorter_lot_verdict{job="sorter", verdict="no tolerances"})
          or on (job, lot) max by (job, lot, verdict) (sorter_lot_verdict{job="sorter", verdict="pass"})
