# Prometheus for a plant's lines. To add them to a Prometheus that you already run, copy `rule_files` and the job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - sorter-recording.yml
  - sorter-alerts.yml

scrape_configs:
  - job_name: sorter  # the rules and the dashboard rely on this name
    file_sd_configs:
      - files: [sorter-lines.yml]
