"""A tiny random Qwen3 with a real byte-level tokenizer."""

import random
import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM

from fv_harness.claims import THREE_VERDICTS, PageSentence, SentenceRef, Verdict
from fv_harness.methods.tfv_rl.data.articles import split_article
from fv_harness.prompts.answer import Answer, Step, format_answer
from fv_harness.prompts.prompt import build_prompt
from tests.support.articles import articles

WINDOW = 8192  # The vocabulary is small, so a prompt takes more tokens than with a real one.
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tiny_tokenizer(texts=()):
    """Knows the words of the prompt, of the answer's form and of `texts`, and spells all others."""
    prompts = [build_prompt("A claim.", [], half_true=True, multiple_choice=choice).text for choice in (False, True)]
    answers = [format_answer(Answer((Step("So it is.", verdict),), (1, 2), verdict)) for verdict in THREE_VERDICTS]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1024,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*prompts, *answers, "Answer: A B C", *texts], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=CHAT_TEMPLATE,
        model_max_length=WINDOW,
    )


def save_tiny_qwen(folder, texts=()):
    """Saves the model and its tokenizer, and returns the folder."""
    tokenizer = tiny_tokenizer(texts)
    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=16,
        max_position_embeddings=WINDOW,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Qwen3ForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_fluent_qwen(folder):
    """A tiny Qwen3 that has learned the answer's form on invented articles, and guesses the verdict.

    An adapter cannot teach that to a random model, whose frozen output layer is nearly flat.
    """
    texts = []
    for record in articles():
        evidence, (*thinking, _) = split_article(record["paragraphs"])
        shown = [PageSentence(SentenceRef("", line), "", text) for line, text in enumerate(evidence)]
        prompt = build_prompt(record["claim"], shown, speaker=record["speaker"], half_true=True).text
        steps = [(Step(thinking[0], verdict), Step(thinking[1], Verdict.NOT_ENOUGH_INFO)) for verdict in THREE_VERDICTS]
        texts += [(prompt, format_answer(Answer(chain, (1, 3), chain[0].label))) for chain in steps]
    save_tiny_qwen(folder, [prompt + answer for prompt, answer in texts])
    tokenizer, model = AutoTokenizer.from_pretrained(folder), Qwen3ForCausalLM.from_pretrained(folder)
    rng, optimizer = random.Random(0), torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step in range(200):
        optimizer.param_groups[0]["lr"] = 1e-2 * (1 - step / 200)
        # Mostly only the prompt's end is read, which is quicker and ties the form to nothing else.
        rows = [
            (prompt if step % 4 == 0 else prompt[-rng.randint(20, 90) :], answer)
            for prompt, answer in rng.sample(texts, 4)
        ]
        batch = tokenizer(["".join(row) + tokenizer.eos_token for row in rows], padding=True, return_tensors="pt")
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        for row, (prompt, _) in zip(labels, rows, strict=True):
            row[: len(tokenizer(prompt).input_ids)] = -100
        model(**batch, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


def save_tiny_tfv_rl(folder, base=None):
    """Exports `base`, by default a fluent tiny Qwen3, with a small random adapter. Returns the folder."""
    from peft import LoraConfig, get_peft_model

    from fv_harness.methods.tfv_rl.config import TfvRlConfig
    from fv_harness.methods.tfv_rl.train.export import export
    from fv_harness.training.record import data_entry, training_record

    with tempfile.TemporaryDirectory() as name, torch.random.fork_rng():
        work = Path(name)
        config = TfvRlConfig(model=str(base or save_fluent_qwen(work / "tiny-qwen3")), output=work)
        torch.manual_seed(0)
        settings = LoraConfig(
            task_type="CAUSAL_LM", target_modules="all-linear", lora_alpha=0.05, init_lora_weights=False
        )
        get_peft_model(AutoModelForCausalLM.from_pretrained(config.model), settings).save_pretrained(work / "adapter")
        export(config, work / "adapter", Path(folder), "A claim.")
    data = data_entry(config.collect.name, "train", "own", [f"Claim {n}." for n in range(12)], 0)
    training_record("tfv_rl", config, [config.model], [data], teacher="a test's teacher").save(Path(folder))
    return folder
