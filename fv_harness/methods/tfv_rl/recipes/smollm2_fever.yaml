# Teaches SmolLM2-135M to verify FEVER claims, on a CPU, with no crawl and no key.
# All settings here are ours.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output: runs/tfv_rl/smollm2_fever
method: sft
dtype: auto

collect:
  datasets:
    fever: {max_claims: 7000, sentences: 3}
filter: {balance: true, held_out: 300, max_records: 6000}
decompose: {quote_words: 10}
prompt: {answer_tokens: 110}

lora: {top_layers: 20}
# The judgement, and the number of the sentence that follows it.
warmup:
  epochs: 1
  batch_size: 3
  learning_rate: 7.0e-4
  save_steps: 25
  short_prompts: 1
  label_weight: 0.6
  citation_weight: 0.3
  arguments: {gradient_accumulation_steps: 2, warmup_steps: 10, train_sampling_strategy: group_by_length}
# The tasks' prompt and the answer's form.
sft:
  batch_size: 1
  learning_rate: 4.0e-4
  save_steps: 10
  short_prompts: 0.7
  label_weight: 0.3
  citation_weight: 0.2
  arguments: {gradient_accumulation_steps: 5, warmup_steps: 3, max_steps: 280}

# For method=dpo.
sample: {count: 4, temperature: 1.0, top_p: 1.0, max_claims: 240, batch_size: 12, short_prompts: true}
pairs: {scale_within_claim: true, max_per_claim: 2}
dpo:
  batch_size: 1
  learning_rate: 1.0e-4
  beta: 1.0  # Lower, it tips the model towards the verdict that the pairs choose most
  save_steps: 10
  arguments: {gradient_accumulation_steps: 8, max_steps: 16}  # As many pairs for every variant
