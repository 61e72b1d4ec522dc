include: _faithbench_yaml
task: faithbench_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
