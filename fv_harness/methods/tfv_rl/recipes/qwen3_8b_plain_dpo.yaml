# Plain DPO on the samples of qwen3_8b. Not yet run: it needs a GPU.
extends: tfv_rl/qwen3_8b
variant: plain_dpo
rewards: {semantic: false, structural: false, strong_to_weak: false}  # right verdicts against wrong ones
