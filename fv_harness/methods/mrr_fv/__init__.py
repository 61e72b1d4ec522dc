"""MRR-FV (Zheng et al. 2025): the model in `model/`, and its training beside it."""
