# A Prometheus on the controller's own machine. docs/monitoring.md covers one elsewhere.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: rookery # the rules know the controllers by this name
    static_configs:
      - targets: ["127.0.0.1:7421"]
