# The same as qwen3_8b on PolitiFact's articles alone, as in the paper. Not yet run: it needs a GPU.
extends: tfv_rl/qwen3_8b
output: runs/tfv_rl/qwen3_8b_politifact
collect:
  datasets: [fin_fact]  # about 800 articles that need no crawl
  # As many as the paper has, a day's crawl:
  # crawl: {site: "https://www.politifact.com", start: 2023-01-01, end: 2025-12-31}
filter: {balance: false}
