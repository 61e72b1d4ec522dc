include: _averitec_yaml
task: averitec_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
