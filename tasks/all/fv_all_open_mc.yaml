group: fv_all_open_mc
task: [fever_fv_open_mc, hover_2hop_open_mc, hover_3hop_open_mc, hover_4hop_open_mc, scifact_fv_open_mc]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
