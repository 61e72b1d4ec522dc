# Every stage at a small size, on two CPU cores with the local teacher.
# All settings here are ours.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output: runs/tfv_rl/two_cores
dtype: auto

collect:
  sources: [$FV_DATA_DIR/politifact/articles]
filter:
  max_thinking_words: 80
  held_out: 16
  max_records: 48
prompt:
  sentences: 6
  answer_tokens: 200

sft: {epochs: 1, batch_size: 2, learning_rate: 1.0e-3, save_steps: 10}
sample: {count: 4, temperature: 0.8, max_claims: 16, batch_size: 8}
# So small a model seldom reaches 0.8 on the rewards' own scale.
pairs: {scale_within_claim: true, max_per_claim: 1}
dpo: {epochs: 1, batch_size: 2, learning_rate: 2.0e-5, save_steps: 5}
grpo: {epochs: 1, batch_size: 2, learning_rate: 2.0e-5, save_steps: 5}
