group: fv_all_open
task: [fever_fv_open, hover_2hop_open, hover_3hop_open, hover_4hop_open, scifact_fv_open]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
