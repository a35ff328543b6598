# The same rules serve `hemastream run` and the services on Kafka.
# `critical` means that an APL alert may be late or lost: someone should be woken.
groups:
  - name: operations
    rules:
      - alert: Watchdog
        expr: vector(1)
        labels: {severity: none}
        annotations:
          summary: Always fires, so that its absence shows that monitoring has stopped.

      - alert: ServiceDown
        expr: |
          absent(hemastream_loop_moved_timestamp_seconds{service="cytometer-export"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="tile-qc"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="committee-scorer"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="report-composer"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="lab-intake"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="aipal-scorer"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="alert-feed"})
          or absent(hemastream_loop_moved_timestamp_seconds{service="console"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.service }} is running."

      - alert: LoopStalled
        expr: max by (service, loop) (time() - hemastream_loop_moved_timestamp_seconds) > 90
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.loop }} has stopped moving. Restart {{ $labels.service }}."

      # An average, because a loop that retries shows no problem for a moment each time.
      - alert: LoopFailing
        expr: max by (service, loop) (avg_over_time(hemastream_loop_problem{loop!~"reports-to-.*"}[2m])) > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.loop }} cannot work. /readyz of {{ $labels.service }} says why."

      - alert: LabBacklog
        expr: |
          max by (loop) (
            hemastream_lag_messages{loop=~"(lab-intake|aipal-scorer|alert-feed|notifier|console).*"}
          ) > 0
          # A moving import keeps up to 1,000 messages queued on purpose.
          unless (
            max by (loop) (hemastream_lag_messages) <= 2000
            and on () changes(hemastream_lag_messages{loop="bulk-lab-intake"}[2m]) > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.loop }} has been behind for 5 minutes, so alerts may be late."

      - alert: FlowBacklog
        expr: |
          max by (loop) (
            hemastream_lag_messages{loop=~"(cytometer-export|tile-qc|committee-scorer|report-composer|order-matcher|report-sender).*"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.loop }} has been behind for 30 minutes, so reports are late."

      - alert: ReportsUndelivered
        expr: max by (receiver) (hemastream_report_oldest_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "A report has waited 10 minutes for {{ $labels.receiver }}. Its case's page says why."

      - record: stage:hemastream_dead_letters:increase1h
        # The second half counts what a new process set aside before its first scrape.
        expr: |
          sum by (stage) (
            increase(hemastream_dead_letters_total[1h]) > 0
            or (hemastream_dead_letters_total unless hemastream_dead_letters_total offset 1h)
            or 0 * hemastream_dead_letters_total
          )

      - alert: LabDeadLetters
        expr: stage:hemastream_dead_letters:increase1h{stage=~"lab-intake|aipal-scorer|alert-feed|notifier|console"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stage }} set input aside. See `hemastream dead-letters list`."

      - alert: FlowDeadLetters
        expr: stage:hemastream_dead_letters:increase1h{stage!~"lab-intake|aipal-scorer|alert-feed|notifier|console"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} set input aside. See `hemastream dead-letters list`."

      - alert: NotificationUndelivered
        expr: sum(increase(hemastream_alert_events_total{event="undelivered"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: An alert did not reach a channel. Check the open alerts on the console.

  # A restart forgets when the last input came, so these look back through earlier samples.
  - name: silence
    interval: 1m
    rules:
      - alert: LabFeedSilent
        expr: time() - max(max_over_time(hemastream_last_result_timestamp_seconds[14d]) > 0) > 3600
        labels: {severity: critical}
        annotations:
          summary: No blood result has arrived for an hour. Check the laboratory system's interface.

      # Long enough for a weekend.
      - alert: InstrumentSilent
        expr: time() - max by (instrument) (max_over_time(hemastream_last_tube_timestamp_seconds[14d])) > 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instrument }} has exported nothing for 3 days."

  # Each compares a recent rate, given enough cases, with the laboratory's own last fortnight.
  - name: drift
    interval: 1m
    rules:
      - record: instrument:hemastream_atypical:ratio1d
        expr: |
          sum by (instrument) (increase(hemastream_atypical_cases_total[1d]))
          / (sum by (instrument) (increase(hemastream_checked_cases_total[1d])) >= 10)

      - record: hemastream:outliers:ratio6h
        expr: |
          sum(increase(hemastream_outliers_total[6h]))
          / (sum(increase(hemastream_scores_total[6h])) >= 100)

      - record: analyte:hemastream_missing:ratio6h
        expr: |
          sum by (analyte) (increase(hemastream_missing_values_total[6h]))
          / on () group_left () (sum(increase(hemastream_scores_total[6h])) >= 100)

      - alert: AtypicalRateDrift
        expr: |
          instrument:hemastream_atypical:ratio1d
          > 0.25 + avg_over_time(instrument:hemastream_atypical:ratio1d[14d] offset 1d)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Far more cases from {{ $labels.instrument }} are atypical. Check it and its reagents."

      - alert: OutlierRateDrift
        expr: |
          hemastream:outliers:ratio6h
          > 0.15 + avg_over_time(hemastream:outliers:ratio6h[14d] offset 6h)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Far more blood results are outliers. Check for a change of units or analyser.

      - alert: MissingValueDrift
        # Present under a quarter as often as usual: that catches a seldom-ordered test too.
        expr: |
          1 - analyte:hemastream_missing:ratio6h
          < (1 - avg_over_time(analyte:hemastream_missing:ratio6h[14d] offset 6h) > 0.05) / 4
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.analyte }} is missing far more often. Check for a changed test code."
