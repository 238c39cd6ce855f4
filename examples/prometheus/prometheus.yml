# For a monitor started with --listen 127.0.0.1:9464:
#   prometheus --config.file examples/prometheus/prometheus.yml --web.listen-address 127.0.0.1:9090
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: streameval
    static_configs:
      - targets: ["127.0.0.1:9464"]
