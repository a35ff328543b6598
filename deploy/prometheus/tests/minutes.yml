# Rules that fire within minutes.
rule_files: [../rules.yml]
evaluation_interval: 1m

tests:
  - name: a service that vanishes is named, and one with an instance left is not
    interval: 1m
    input_series:
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="cytometer-export"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="tile-qc", instance="a"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="tile-qc", instance="b"}', values: 0+60x4 stale}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="committee-scorer"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="report-composer"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="lab-intake"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="aipal-scorer"}', values: 0+60x4 stale}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="alert-feed"}', values: 0+60x10}
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="console"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ServiceDown}
      - {eval_time: 10m, alertname: LoopStalled}
      - eval_time: 6m
        alertname: ServiceDown
        exp_alerts:
          - exp_labels: {severity: critical, service: aipal-scorer}
            exp_annotations: {summary: No instance of aipal-scorer is running.}
      - eval_time: 1m
        alertname: Watchdog
        exp_alerts:
          - exp_labels: {severity: none}
            exp_annotations: {summary: "Always fires, so that its absence shows that monitoring has stopped."}

  - name: a loop that hangs or keeps failing is named, and a short fault is not
    interval: 15s
    input_series:
      - {series: 'hemastream_loop_moved_timestamp_seconds{service="alert-feed", loop="notifier"}', values: 60x24}
      - {series: 'hemastream_loop_problem{service="tile-qc", loop="tile-qc"}', values: 1x9 0 1x4 0 1x4 0 1x4}
      - {series: 'hemastream_loop_problem{service="console", loop="console"}', values: 0x17 1 1 0x4}
    alert_rule_test:
      - eval_time: 5m
        alertname: LoopStalled
        exp_alerts:
          - exp_labels: {severity: critical, service: alert-feed, loop: notifier}
            exp_annotations: {summary: notifier has stopped moving. Restart alert-feed.}
      - eval_time: 6m
        alertname: LoopFailing
        exp_alerts:
          - exp_labels: {severity: critical, service: tile-qc, loop: tile-qc}
            exp_annotations: {summary: tile-qc cannot work. /readyz of tile-qc says why.}

  - name: a receiver of reports that is down is a warning, and wakes nobody
    interval: 1m
    input_series:
      - {series: 'hemastream_loop_problem{service="report-composer", loop="reports-to-lis"}', values: 1x15}
      - {series: 'hemastream_report_oldest_seconds{receiver="lis"}', values: 0+60x15}
      - {series: 'hemastream_report_oldest_seconds{receiver="ehr"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReportsUndelivered}
      - {eval_time: 12m, alertname: LoopFailing}
      - eval_time: 12m
        alertname: ReportsUndelivered
        exp_alerts:
          - exp_labels: {severity: warning, receiver: lis}
            exp_annotations: {summary: "A report has waited 10 minutes for lis. Its case's page says why."}

  - name: an import is no backlog until it stops moving
    interval: 1m
    input_series:
      - {series: 'hemastream_lag_messages{loop="bulk-lab-intake"}', values: 90000-1000x10 80000x20}
      - {series: 'hemastream_lag_messages{loop="aipal-scorer"}', values: 1000x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: LabBacklog}
      - eval_time: 20m
        alertname: LabBacklog
        exp_alerts:
          - exp_labels: {severity: critical, loop: aipal-scorer}
            exp_annotations: {summary: "aipal-scorer has been behind for 5 minutes, so alerts may be late."}

  - name: one stuck blood result is critical long before a queue of tubes is a warning
    interval: 1m
    input_series:
      - {series: 'hemastream_lag_messages{loop="lab-intake-outbox"}', values: 1x40}
      - {series: 'hemastream_lag_messages{loop="aipal-scorer"}', values: 0 900 400 0x40}
      - {series: 'hemastream_lag_messages{loop="tile-qc"}', values: 500x40}
    alert_rule_test:
      - {eval_time: 6m, alertname: FlowBacklog}
      - eval_time: 6m
        alertname: LabBacklog
        exp_alerts:
          - exp_labels: {severity: critical, loop: lab-intake-outbox}
            exp_annotations: {summary: "lab-intake-outbox has been behind for 5 minutes, so alerts may be late."}
      - eval_time: 31m
        alertname: FlowBacklog
        exp_alerts:
          - exp_labels: {severity: warning, loop: tile-qc}
            exp_annotations: {summary: "tile-qc has been behind for 30 minutes, so reports are late."}

  - name: a single dead letter fires for an hour, even if it is a series' first sample
    interval: 1m
    input_series:
      - {series: 'hemastream_dead_letters_total{stage="lab-intake"}', values: _x70 1x80}
      - {series: 'hemastream_dead_letters_total{stage="tile-qc"}', values: 0x70 1x80}
      - {series: 'hemastream_dead_letters_total{stage="aipal-scorer"}', values: 0x150}
    alert_rule_test:
      - {eval_time: 65m, alertname: LabDeadLetters}
      - {eval_time: 140m, alertname: LabDeadLetters}
      - {eval_time: 140m, alertname: FlowDeadLetters}
      - eval_time: 75m
        alertname: LabDeadLetters
        exp_alerts:
          - exp_labels: {severity: critical, stage: lab-intake}
            exp_annotations: {summary: lab-intake set input aside. See `hemastream dead-letters list`.}
      - eval_time: 75m
        alertname: FlowDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: tile-qc}
            exp_annotations: {summary: tile-qc set input aside. See `hemastream dead-letters list`.}

  - name: a failed delivery fires, and a successful one does not
    interval: 1m
    input_series:
      - {series: 'hemastream_alert_events_total{event="delivered"}', values: 0+1x10}
      - {series: 'hemastream_alert_events_total{event="undelivered"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: NotificationUndelivered}
      - eval_time: 7m
        alertname: NotificationUndelivered
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: An alert did not reach a channel. Check the open alerts on the console.}

  - name: a silent lab feed fires though the service restarted meanwhile
    interval: 1m
    input_series:
      - {series: hemastream_last_result_timestamp_seconds, values: 0+60x10 600x10 0x60}
    alert_rule_test:
      - {eval_time: 65m, alertname: LabFeedSilent}
      - eval_time: 75m
        alertname: LabFeedSilent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No blood result has arrived for an hour. Check the laboratory system's interface.}
