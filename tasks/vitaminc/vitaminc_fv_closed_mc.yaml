include: _vitaminc_yaml
task: vitaminc_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
