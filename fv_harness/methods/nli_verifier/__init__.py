"""Fine-tunes the default verifier on labelled claims."""
