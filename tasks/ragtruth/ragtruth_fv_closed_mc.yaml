include: _ragtruth_yaml
task: ragtruth_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
