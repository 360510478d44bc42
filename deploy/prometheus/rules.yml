# About the daemon itself. It sends the alerts about structures on its own.
groups:
  - name: spanwatch
    rules:
      - alert: SpanwatchDown
        expr: up{job="spanwatch"} == 0 or absent(up{job="spanwatch"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The daemon does not answer, so no structure is watched." }

      - alert: SpanwatchBrokerLost
        expr: spanwatch_mqtt_connected == 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The daemon is not subscribed at its broker." }

      - alert: SpanwatchNoVerdicts
        expr: time() - spanwatch_last_verdict_timestamp_seconds > 900
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.structure }} has had no verdict for 20 minutes." }

      - alert: SpanwatchNotificationsStuck
        expr: spanwatch_outbox_items{destination!="influxdb"} > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Alerts do not reach {{ $labels.destination }}." }

      - alert: SpanwatchInconclusive
        expr: spanwatch_state{state="inconclusive"} == 1
        for: 2h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.structure }} has been inconclusive for 2 hours." }

      - alert: SpanwatchInfluxDBBehind
        expr: spanwatch_outbox_items{destination="influxdb"} > 200
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Results do not reach InfluxDB, so the dashboards are stale." }

      - alert: SpanwatchAnalysisBehind
        expr: spanwatch_journal_backlog > 1000
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The analysis does not keep up, so verdicts are late." }

      - alert: SpanwatchAnalysisFailing
        expr: spanwatch_analysis_failures_total unless spanwatch_analysis_failures_total == spanwatch_analysis_failures_total offset 1h
        labels: { severity: warning }
        annotations: { summary: "The analysis of {{ $labels.structure }} failed within the last hour." }

      - alert: SpanwatchSamplesLost
        expr: rate(spanwatch_bad_messages_total[10m]) > 0.05 or rate(spanwatch_dropped_blocks_total[10m]) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Samples are being refused: {{ $labels.cause }}." }

      - alert: SpanwatchInTrouble
        expr: 'spanwatch_open_alerts{structure="#daemon"} > 0'
        labels: { severity: warning }
        annotations: { summary: "The daemon has an alert about itself, such as a full disk." }

      # Always firing, for a receiver that raises the alarm when it stops.
      - alert: Watchdog
        expr: vector(1)
        labels: { severity: none }
