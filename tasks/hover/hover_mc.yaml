group: hover_mc
task: [hover_2hop_mc, hover_3hop_mc, hover_4hop_mc]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 4}
