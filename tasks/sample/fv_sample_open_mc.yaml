include: _sample_yaml
task: fv_sample_open_mc
dataset_kwargs: {setting: open}
output_type: multiple_choice
