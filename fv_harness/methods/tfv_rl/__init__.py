"""TFV-RL: a language model trained on fact-checkers' reasoning, with four rewards."""
