# Online GRPO from the SFT model of qwen3_8b. Not yet run: it needs a GPU.
# The paper did not try it. The rate and beta follow others' work with LoRA on verifiers of this size.
extends: tfv_rl/qwen3_8b
method: grpo
grpo: {epochs: 1, batch_size: 4, learning_rate: 5.0e-6, beta: 0.001}
