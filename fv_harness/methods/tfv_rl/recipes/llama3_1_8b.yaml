# The same as qwen3_8b on Llama-3.1-8B. Not yet run: it needs a GPU.
extends: tfv_rl/qwen3_8b
model: meta-llama/Llama-3.1-8B
output: runs/tfv_rl/llama3_1_8b
