include: _sample_yaml
task: fv_sample_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
