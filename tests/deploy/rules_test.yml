rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: a daemon that is well raises only the watchdog
    interval: 1m
    input_series:
      - { series: 'up{job="spanwatch"}', values: 1x180 }
      - { series: spanwatch_mqtt_connected, values: 1x180 }
      - { series: 'spanwatch_last_verdict_timestamp_seconds{structure="a"}', values: 0+60x180 }
      - { series: 'spanwatch_outbox_items{destination="influxdb"}', values: 3x180 }
      - { series: 'spanwatch_analysis_failures_total{structure="a"}', values: 1x180 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 3h
        exp_samples: [{ labels: '{alertname="Watchdog"}', value: 1 }]

  - name: every rule fires on its own trouble
    interval: 1m
    input_series:
      - { series: spanwatch_mqtt_connected, values: 0x180 }
      - { series: 'spanwatch_last_verdict_timestamp_seconds{structure="a"}', values: 0x180 }
      - { series: 'spanwatch_outbox_items{destination="alerts.notify[0]"}', values: 1x180 }
      - { series: 'spanwatch_outbox_items{destination="influxdb"}', values: 0+12x180 }
      - { series: 'spanwatch_state{structure="a",state="inconclusive"}', values: 1x180 }
      - { series: spanwatch_journal_backlog, values: 0+100x180 }
      - { series: 'spanwatch_analysis_failures_total{structure="a"}', values: _x170 1x10 }
      - { series: 'spanwatch_bad_messages_total{cause="not JSON"}', values: 0+60x180 }
      - { series: 'spanwatch_open_alerts{structure="#daemon",level="warning"}', values: 1x180 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 3h
        exp_samples: [{ labels: "{}", value: 11 }]
