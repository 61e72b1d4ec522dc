"""The default verifier: a cross-encoder selects sentences, and an NLI classifier judges them."""
