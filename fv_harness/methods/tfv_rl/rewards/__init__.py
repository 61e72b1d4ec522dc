"""The rewards for an answer, and the preference pairs that they give."""
