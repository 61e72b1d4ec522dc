include: _vitaminc_yaml
task: vitaminc_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
