# One entry a line. `instance` is its name in alerts and on the dashboard. Prometheus notices a change by itself.
- {targets: ["192.168.1.21:8040"], labels: {instance: line-1}}
- {targets: ["192.168.1.22:8040"], labels: {instance: line-2}}
