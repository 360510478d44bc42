global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: spanwatch
    static_configs: [{ targets: ["spanwatch:9470"] }]

# Without this the rules tell nobody. The Alertmanager belongs on another machine.
# alerting:
#   alertmanagers:
#     - scheme: https
#       static_configs: [{ targets: ["alertmanager.example.org"] }]
