# lm-eval weighs a group's tasks alike, however they nest, so HoVer is here as one task.
group: fv_suite
task:
  - fever_fv
  - hover_fv
  - scifact_fv
  - politifact_fv
  - averitec_fv
  - vitaminc_fv
  - fever_symmetric_fv
  - feverous_s_fv
  - wice_fv
  - healthver_fv
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 3}
