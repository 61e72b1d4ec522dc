"""Tiny random BERTs that stand where the local teacher's embedder and NLI model do."""

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import BertConfig, BertForSequenceClassification, BertModel, PreTrainedTokenizerFast

from tests.support.articles import articles

NLI_LABELS = ("contradiction", "entailment", "neutral")


def _tokenizer():
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    texts = [text for record in articles() for text in (record["claim"], *record["paragraphs"])]
    trainer = trainers.WordLevelTrainer(special_tokens=["[PAD]", "[UNK]", "[CLS]"], show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", "[CLS] $A $B", [("[CLS]", 2)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", model_max_length=128)


def _bert(kind, folder, **settings):
    tokenizer = _tokenizer()
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return kind(BertConfig(vocab_size=len(tokenizer), max_position_embeddings=128, **sizes, **settings))


@torch.no_grad()
def save_tiny_embedder(folder):
    """Knows no positions, so that texts are as close as the words that they share."""
    model = _bert(BertModel, folder)
    model.embeddings.position_embeddings.weight.zero_()
    model.embeddings.token_type_embeddings.weight.zero_()
    model.save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def save_tiny_nli(folder, probabilities=(0.02, 0.9, 0.08), labels=NLI_LABELS, **settings):
    """Gives every pair the same probabilities."""
    model = _bert(BertForSequenceClassification, folder, id2label=dict(enumerate(labels)), **settings)
    model.classifier.weight.zero_()
    model.classifier.bias.copy_(torch.tensor(probabilities).log())
    model.save_pretrained(folder)
    return str(folder)


def save_untrained(folder, labels):
    model = _bert(BertForSequenceClassification, folder, id2label=dict(enumerate(labels)), initializer_range=0.1)
    model.save_pretrained(folder)
    return str(folder)
