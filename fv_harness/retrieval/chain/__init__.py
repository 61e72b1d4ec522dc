"""The chain ranker, which chooses evidence one sentence at a time. It is a retriever, and a part of MRR-FV."""
