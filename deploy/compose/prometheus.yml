global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [../alerts.yml]
scrape_configs:
  - job_name: stigma
    static_configs:
      - targets: ["n1:9100", "n2:9100", "n3:9100"]
