# lm-eval weighs a group's tasks alike, however they nest, so HoVer is here as one task.
group: fv_suite_mc
task:
  - fever_fv_mc
  - hover_fv_mc
  - scifact_fv_mc
  - politifact_fv_mc
  - averitec_fv_mc
  - vitaminc_fv_mc
  - fever_symmetric_fv_mc
  - feverous_s_fv_mc
  - wice_fv_mc
  - healthver_fv_mc
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 3}
