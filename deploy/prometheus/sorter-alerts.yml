groups:
  - name: sorter-alerts
    rules:
      - alert: SorterFaulted
        expr: sorter_alarm{job="sorter"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped with the alarm {{ $labels.code }}."
          description: Its screen and the alarm card say what to do.

      - alert: SorterOffline
        expr: instance:sorter_answers:bool == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: Check its PC, its network and its daemon.

      - alert: SorterItemsEscape
        expr: instance:sorter_escaped:rate1m / (instance:sorter_items:rate1m > 0) > 0.001
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, {{ $value | humanizePercentage }} of the items escape into the product."
          description: Feed more slowly, and see what else loads its PC.

      - alert: SorterWarning
        expr: sorter_warning{job="sorter"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had the warning {{ $labels.code }} for five minutes."
          description: Its screen and the alarm card say what to do.

      - alert: SorterLotFailed
        expr: sorter_lot_verdict{job="sorter", verdict="fail"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Lot {{ $labels.lot }} fails its tolerances on {{ $labels.instance }}."
          description: Hold its product, and read its report.
