global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: rookery # the rules know the controllers by this name
    authorization: {credentials_file: /run/secrets/http-token}
    static_configs:
      - targets: ["controller:7421"]
