group: hover_open_mc
task: [hover_2hop_open_mc, hover_3hop_open_mc, hover_4hop_open_mc]
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
  - {metric: hover_score, weight_by_size: false}
  - {metric: fact_em, weight_by_size: false}
  - {metric: fact_f1, weight_by_size: false}
metadata: {version: 4}
