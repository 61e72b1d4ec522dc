include: _ragtruth_yaml
task: ragtruth_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
