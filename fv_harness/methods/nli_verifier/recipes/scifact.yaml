# The default verifier, fine-tuned on SciFact's training split, on two CPU cores.
extends: verifier/two_cores
output: runs/verifier/scifact
# 50 sentences hold 93% of the training claims' gold ones, and 30 hold 87%.
claims: {benchmark: scifact, retriever: hybrid, sentences: 50, held_out: 0.2}
selector: {negatives: 12}
