global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

# Name the hospital's Alertmanager here, or the rules will page nobody.
alerting:
  alertmanagers:
    - static_configs:
        - targets: []

scrape_configs:
  - job_name: hemastream
    # Each name resolves to every running instance of that service.
    dns_sd_configs:
      - type: A
        port: 9400
        refresh_interval: 15s
        names:
          - cytometer-export
          - tile-qc
          - committee-scorer
          - report-composer
          - lab-intake
          - aipal-scorer
          - alert-feed
          - console
