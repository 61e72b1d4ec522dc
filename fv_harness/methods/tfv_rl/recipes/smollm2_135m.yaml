# A longer run with an assessment, for two CPU cores and the local teacher.
# All settings here are ours.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output: runs/tfv_rl/smollm2_135m
dtype: auto
assess: true

collect:
  sources: [$FV_DATA_DIR/politifact/articles]
filter:
  # Short rulings are quick to learn, and teach answers that reach their verdict.
  max_thinking_words: 70
  held_out: 48
  max_records: 200
prompt:
  sentences: 6
  answer_tokens: 200

sft: {epochs: 1, batch_size: 2, learning_rate: 1.0e-3, save_steps: 20}
sample: {count: 4, temperature: 0.8, max_claims: 48, batch_size: 8}
# So small a model seldom reaches 0.8 on the rewards' own scale.
pairs: {scale_within_claim: true, max_per_claim: 1}
dpo: {epochs: 1, batch_size: 2, learning_rate: 5.0e-5, save_steps: 10}
grpo: {epochs: 1, batch_size: 2, learning_rate: 2.0e-5, save_steps: 5}
