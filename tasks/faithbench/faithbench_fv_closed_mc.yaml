include: _faithbench_yaml
task: faithbench_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
