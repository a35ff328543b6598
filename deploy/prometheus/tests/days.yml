# Rules that look at days.
rule_files: [../rules.yml]
evaluation_interval: 1h

tests:
  - name: an instrument may rest for a weekend, and a site with no lab feed is not paged
    interval: 1h
    input_series:
      - {series: 'hemastream_last_tube_timestamp_seconds{instrument="A"}', values: 0+3600x80}
      - {series: 'hemastream_last_tube_timestamp_seconds{instrument="B"}', values: 0 3600x5 stale}
      - {series: hemastream_last_result_timestamp_seconds, values: 0x80}
    alert_rule_test:
      - {eval_time: 66h, alertname: InstrumentSilent}
      - {eval_time: 66h, alertname: LabFeedSilent}
      - eval_time: 74h
        alertname: InstrumentSilent
        exp_alerts:
          - exp_labels: {severity: warning, instrument: B}
            exp_annotations: {summary: B has exported nothing for 3 days.}

  - name: a rise in a rate fires, and a rate that was always high does not
    interval: 1h
    input_series:
      - {series: 'hemastream_checked_cases_total{instrument="A"}', values: 0+2x72}
      - {series: 'hemastream_atypical_cases_total{instrument="A"}', values: 0+1x72}
      - {series: 'hemastream_checked_cases_total{instrument="B"}', values: 0+2x72}
      - {series: 'hemastream_atypical_cases_total{instrument="B"}', values: 0x60 2+2x11}
      - {series: 'hemastream_scores_total{action="none"}', values: 0+100x72}
      - {series: hemastream_outliers_total, values: 0+10x60 650+50x11}
      - {series: 'hemastream_missing_values_total{analyte="LDH_UI_L"}', values: 0+90x72}
      - {series: 'hemastream_missing_values_total{analyte="Fibrinogen_g_L"}', values: 0+80x60 4900+100x11}
    alert_rule_test:
      - {eval_time: 60h, alertname: AtypicalRateDrift}
      - {eval_time: 60h, alertname: OutlierRateDrift}
      - {eval_time: 60h, alertname: MissingValueDrift}
      - eval_time: 72h
        alertname: AtypicalRateDrift
        exp_alerts:
          - exp_labels: {severity: warning, instrument: B}
            exp_annotations: {summary: Far more cases from B are atypical. Check it and its reagents.}
      - eval_time: 72h
        alertname: OutlierRateDrift
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Far more blood results are outliers. Check for a change of units or analyser.}
      - eval_time: 72h
        alertname: MissingValueDrift
        exp_alerts:
          - exp_labels: {severity: warning, analyte: Fibrinogen_g_L}
            exp_annotations: {summary: Fibrinogen_g_L is missing far more often. Check for a changed test code.}
