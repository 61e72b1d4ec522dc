# lm-eval weighs a group's tasks alike, however they nest, so HoVer is here as one task.
group: fv_suite_closed
task:
  - fever_fv_closed
  - hover_fv_closed
  - scifact_fv_closed
  - politifact_fv_closed
  - averitec_fv_closed
  - vitaminc_fv_closed
  - fever_symmetric_fv_closed
  - feverous_s_fv_closed
  - wice_fv_closed
  - healthver_fv_closed
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 3}
