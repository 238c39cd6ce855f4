groups:
  - name: streameval
    rules:
      # A window with few rows or few labels misleads, so it needs enough of both.
      - alert: ModelRanksBadly
        expr: |
          streameval_auc{window="complete"} < 0.7
          and streameval_rows >= 100
          and streameval_label_coverage_ratio >= 0.5
        annotations:
          summary: 'AUC was {{ $value | printf "%.3f" }} in the last complete window'

      # This needs --reference, and no labels.
      - alert: ScoresHaveDrifted
        expr: streameval_psi{window="complete"} > 0.25 and streameval_scores_rows >= 500

      - alert: MonitorRuleIsTrue
        expr: streameval_alert_firing > 0
        annotations:
          summary: "{{ $labels.rule }} is true"

      - alert: PredictionsHaveStopped
        expr: streameval_silence_seconds > 900
        for: 5m

      - alert: LinesAreRejected
        expr: rate(streameval_rejected_total[10m]) > 0.01 * rate(streameval_predictions_total[10m])
        for: 10m

      - alert: MonitorIsDown
        expr: up{job="streameval"} == 0 or streameval_up == 0
        for: 2m
