# For `promtool test rules`: which nodes the alerts about events fire for.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'stigma_events_bytes_max{instance="calm"}', values: 1000x10 }
      - { series: 'stigma_events_bytes_max{instance="unread"}', values: 1000x10 }
      - { series: 'stigma_events_unacknowledged_bytes{instance="calm"}', values: 250x10 }
      - { series: 'stigma_events_unacknowledged_bytes{instance="unread"}', values: 251x10 }
      - { series: 'stigma_events_dropped_total{instance="calm"}', values: 0x10 }
      - { series: 'stigma_events_dropped_total{instance="unread"}', values: 0x5 1x4 }
    alert_rule_test:
      - alertname: StigmaEventsUnacknowledged
        eval_time: 5m
        exp_alerts:
          - exp_labels: { instance: unread, severity: warning }
            exp_annotations: { summary: unread holds many events that the backend has not acknowledged }
      - { alertname: StigmaEventsDropped, eval_time: 5m, exp_alerts: [] }
      - alertname: StigmaEventsDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: unread, severity: critical }
            exp_annotations: { summary: unread has dropped events that the backend had not acknowledged }
