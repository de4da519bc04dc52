groups:
  - name: tallix
    rules:
      - alert: TallixDown
        expr: absent(tallix_stored_bytes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No tallix daemon is being scraped.
      - alert: TallixLinkDown
        expr: tallix_peer_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}; run `tallix cluster status`."
      - alert: TallixStoreFailing
        expr: tallix_damaged_values > 0 or increase(tallix_jobs_total{outcome="failed"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a damaged file, or cannot write; its log names the file."
      - alert: TallixJobsAborted
        expr: >
          sum by (instance) (rate(tallix_jobs_total{outcome="aborted"}[15m]))
          / sum by (instance) (rate(tallix_jobs_total[15m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the jobs at {{ $labels.instance }} lose a party or their client."
      - alert: TallixManyRefusals
        expr: increase(tallix_jobs_total{outcome="refused"}[10m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing jobs; its audit log says whose, and why."
      - alert: TallixBacklog
        expr: min_over_time(tallix_unfinished_jobs[30m]) > 16
        labels: {severity: warning}
        annotations:
          summary: "Jobs have been waiting at {{ $labels.instance }} for half an hour; add a lane."
