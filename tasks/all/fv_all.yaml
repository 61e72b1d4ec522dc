group: fv_all
task: [fever_fv, hover_2hop, hover_3hop, hover_4hop, scifact_fv, politifact_fv]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
