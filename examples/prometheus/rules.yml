groups:
  - name: streameval
    rules:
      # The complete window has its labels, or has had its time-out. One with few rows would still mislead.
      - alert: ModelRanksBadly
        expr: streameval_auc{window="complete"} < 0.7 and streameval_rows >= 100
        annotations:
          summary: 'AUC was {{ $value | printf "%.3f" }} in the last complete window'

      # This needs --reference, and no labels.
      - alert: ScoresHaveDrifted
        expr: streameval_psi{window="complete"} > 0.25 and streameval_scores_rows >= 500

      # These are your --alert rules and the built-in ones, such as that on rejected lines.
      - alert: MonitorRuleIsTrue
        expr: streameval_alert_firing > 0
        annotations:
          summary: "{{ $labels.rule }} is true"

      - alert: PredictionsHaveStopped
        expr: streameval_silence_seconds > 900
        for: 5m

      - alert: MonitorIsDown
        expr: up{job="streameval"} == 0 or streameval_up == 0
        for: 2m
