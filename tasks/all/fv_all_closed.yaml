group: fv_all_closed
task: [fever_fv_closed, hover_2hop_closed, hover_3hop_closed, hover_4hop_closed, scifact_fv_closed, politifact_fv_closed]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
