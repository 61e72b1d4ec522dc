include: _sample_yaml
task: fv_sample_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
