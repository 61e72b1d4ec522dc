# The same as qwen3_8b for one GPU of 24 GB. Not yet run: the dry run estimates that it fits.
extends: tfv_rl/qwen3_8b
output: runs/tfv_rl/qwen3_8b_24gb
sft: {batch_size: 1, arguments: {gradient_accumulation_steps: 4}}
sample: {batch_size: 1}
dpo: {batch_size: 1, arguments: {gradient_accumulation_steps: 4}}
