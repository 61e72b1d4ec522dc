group: fv_all_closed_mc
task: [fever_fv_closed_mc, hover_2hop_closed_mc, hover_3hop_closed_mc, hover_4hop_closed_mc, scifact_fv_closed_mc, politifact_fv_closed_mc]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
