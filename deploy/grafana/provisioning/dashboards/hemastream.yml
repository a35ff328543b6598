apiVersion: 1
providers:
  - name: Hemastream
    folder: Hemastream
    type: file
    options:
      path: /etc/grafana/dashboards
