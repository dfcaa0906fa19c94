# Prometheus rules for a job named `stigma`. docs/operations.md says what to do about each.
groups:
  - name: stigma
    rules:
      - alert: StigmaUnreachable
        expr: up{job="stigma"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} gives no metrics" }
      - alert: StigmaNodeDown
        expr: stigma_nodes_down > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has lost another node" }
      - alert: StigmaStorageFailing
        expr: stigma_storage_failing == 1
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot write its store" }
      - alert: StigmaEventsUnacknowledged
        expr: stigma_events_unacknowledged_bytes / stigma_events_bytes_max > 0.25
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} holds many events that the backend has not acknowledged" }
      - alert: StigmaEventsDropped
        expr: increase(stigma_events_dropped_total[15m]) > 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has dropped events that the backend had not acknowledged" }
      - alert: StigmaSlow
        expr: stigma_slowdown_ratio > 0.05
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} runs slower than real time" }
      - alert: StigmaBehind
        expr: stigma_behind_ticks > 64
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} does not catch up with its cluster" }
      - alert: StigmaOffersUnanswered
        expr: stigma_unanswered_offers > 1000
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} waits for another node's answers" }
      - alert: StigmaStranded
        expr: stigma_stranded_offers > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps parcels or letters for another build" }
      - alert: StigmaHookErrors
        expr: rate(stigma_hook_errors_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has hooks that keep failing" }
      - alert: StigmaZoneFaults
        expr: increase(stigma_zone_faults_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has thrown away steps of a zone" }
      - alert: StigmaNearlyFull
        expr: stigma_players / stigma_clients_max > 0.9
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has few seats left" }
      - alert: StigmaRefusing
        expr: rate(stigma_parcels_refused_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps sending parcels back" }
      - alert: StigmaEtcdUnreachable
        expr: stigma_etcd_reachable == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} cannot reach etcd" }
      - alert: StigmaTakenOver
        expr: changes(stigma_epoch[15m]) > 2
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps being restarted or failed over" }
      - alert: StigmaUneven
        expr: stigma_work > 100000 and stigma_work > on (job) group_left () 1.5 * avg by (job) (stigma_work)
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has far more than its share of the work" }
