"""All that knows lm-eval. This file runs at interpreter start: keep it empty."""
