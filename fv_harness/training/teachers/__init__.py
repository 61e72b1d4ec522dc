"""The stronger model that both methods learn from: a local one, or any OpenAI-compatible endpoint."""
