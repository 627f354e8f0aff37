apiVersion: 1
providers:
  - {name: rookery, type: file, options: {path: /etc/grafana/dashboards}}
