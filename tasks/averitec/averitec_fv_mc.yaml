include: _averitec_yaml
task: averitec_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
