# lm-eval weighs a group's tasks alike, however they nest, so HoVer is here as one task.
group: fv_suite_closed_mc
task:
  - fever_fv_closed_mc
  - hover_fv_closed_mc
  - scifact_fv_closed_mc
  - politifact_fv_closed_mc
  - averitec_fv_closed_mc
  - vitaminc_fv_closed_mc
  - fever_symmetric_fv_closed_mc
  - feverous_s_fv_closed_mc
  - wice_fv_closed_mc
  - healthver_fv_closed_mc
aggregate_metric_list:
  - {metric: acc, weight_by_size: false}
  - {metric: balanced_acc, weight_by_size: false}
  - {metric: macro_f1, weight_by_size: false}
  - {metric: unanswered, weight_by_size: false}
metadata: {version: 3}
