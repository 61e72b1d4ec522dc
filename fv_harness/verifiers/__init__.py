"""The verifier socket, loading a verifier, and the verifiers that need no training."""
