# The paper's method on Qwen3-8B, with open data. Not yet run: it needs a GPU.
# A batch_size is for one process: with N of them, divide it by N to keep the paper's 4.
model: Qwen/Qwen3-8B
output: runs/tfv_rl/qwen3_8b
dtype: bfloat16  # ours; the paper's V100s need float16
export_dtype: float16  # ours; bfloat16 would round much of a small adapter away

# The paper's teacher is GPT-4. The local one is ours, so that nothing is billed unasked. To change it:
# teacher:
#   endpoint: {base_url: "https://api.openai.com/v1", model: gpt-4o, api_key_env: OPENAI_API_KEY, max_requests: 60000}

collect:
  # Ours: fact-checkers' reasoning, and gold evidence among distractors. FEVER, HoVer and AVeriTeC are then in domain.
  datasets:
    fin_fact: {}
    averitec: {}
    fever: {max_claims: 3600}
    hover: {max_claims: 1600, sentences: 8}
filter:
  min_claim_words: 10  # the paper's, as are min_evidence and max_records
  min_evidence: 2
  max_records: 5000
  balance: true  # ours
decompose:
  theta: 0.8  # the paper's
  attempts: 3  # ours
  quote_words: 40  # ours

lora: {rank: 16, alpha: 32}  # ours
sft: {epochs: 3, batch_size: 4, learning_rate: 1.0e-5}  # the paper's
sample: {count: 8, temperature: 1.0, top_p: 0.95}  # ours
rewards: {tau: 0.1, others: 15}  # ours
pairs:
  alpha: 0.8  # the paper's
  # Ours, so that hard claims give pairs too. false gives the paper's absolute alpha.
  scale_within_claim: true
dpo:
  epochs: 3  # the paper's, as are batch_size and learning_rate
  batch_size: 4
  learning_rate: 1.0e-5
  beta: 0.1  # ours
