include: _feverous_s_yaml
task: feverous_s_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
