# The same as qwen3_8b on Qwen2.5-7B. Not yet run: it needs a GPU.
extends: tfv_rl/qwen3_8b
model: Qwen/Qwen2.5-7B
output: runs/tfv_rl/qwen2_5_7b
