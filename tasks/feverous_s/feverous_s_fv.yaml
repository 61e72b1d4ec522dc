include: _feverous_s_yaml
task: feverous_s_fv
dataset_kwargs: {setting: given}
