# For `promtool test rules`: the alerts that take minutes.
rule_files: [../../deploy/prometheus/sorter-recording.yml, ../../deploy/prometheus/sorter-alerts.yml]
evaluation_interval: 15s
group_eval_order: [sorter-recording, sorter-alerts]
tests:
  - interval: 15s
    input_series:
      - {series: 'up{job="sorter", instance="unplugged"}', values: 0+0x30}
      - {series: 'up{job="sorter", instance="hung"}', values: 1+0x30}
      - {series: 'sorter_up{job="sorter", instance="hung"}', values: 0+0x30}
      - {series: 'up{job="sorter", instance="leaky"}', values: 1+0x30}
      - {series: 'sorter_up{job="sorter", instance="leaky"}', values: 1+0x30}
      - {series: 'sorter_items_total{job="sorter", instance="leaky", outcome="passed"}', values: 0+990x30}
      - {series: 'sorter_items_total{job="sorter", instance="leaky", outcome="escaped"}', values: 0+10x30}
      - {series: 'sorter_reason_items_total{job="sorter", instance="leaky", reason="dry-run"}', values: 0+0x30}
      - {series: 'sorter_items_total{job="sorter", instance="dry", outcome="escaped"}', values: 0+10x30}
      - {series: 'sorter_reason_items_total{job="sorter", instance="dry", reason="dry-run"}', values: 0+10x30}
      - {series: 'sorter_warning{job="sorter", instance="dry", code="dry-run"}', values: 1+0x30}
      - {series: 'sorter_grade_items_total{job="sorter", instance="leaky", grade="first"}', values: 0+750x30}
      - {series: 'sorter_grade_items_total{job="sorter", instance="leaky", grade="mouldy"}', values: 0+250x30}
      - {series: 'sorter_grade_saleable{job="sorter", instance="leaky", grade="first"}', values: 1+0x30}
      - {series: 'sorter_grade_saleable{job="sorter", instance="leaky", grade="mouldy"}', values: 0+0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30s
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SorterOffline", instance="unplugged"}', value: 1}
          - {labels: '{alertname="SorterOffline", instance="hung"}', value: 1}
          - {labels: '{alertname="SorterItemsEscape", instance="leaky"}', value: 1}
          - {labels: '{alertname="SorterWarning", instance="dry"}', value: 1}
      - expr: sum by (state) (job:sorter_lines:count)
        eval_time: 6m
        exp_samples: [{labels: '{state="offline"}', value: 2}]
      - expr: sum by (instance) (round(100 * instance:sorter_reject_share:ratio1m))
        eval_time: 6m
        exp_samples: [{labels: '{instance="leaky"}', value: 25}]
