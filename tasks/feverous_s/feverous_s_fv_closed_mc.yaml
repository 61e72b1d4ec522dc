include: _feverous_s_yaml
task: feverous_s_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
