"""On an invented task, the rewards teach a tiny model to cite, and the verdict alone does not.

One of three sentences says whether a town's spending rose or fell. The model starts out citing carelessly.
"""

import itertools
import random
from dataclasses import asdict
from statistics import fmean

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from fv_harness.claims import Verdict
from fv_harness.methods.tfv_rl.data.examples import Example
from fv_harness.prompts.answer import Answer, Step, format_answer
from tests.methods.tfv_rl.conftest import Run
from tests.support.articles import SERVICES, TOWNS
from tests.support.files import write_jsonl
from tests.support.tiny_qwen import save_tiny_qwen

CHANGES = {"rose": Verdict.SUPPORTS, "fell": Verdict.REFUTES}
FILLERS = ("rain", "letters", "music", "holidays", "birds")
STEP = "So it is."
PRETRAINING_STEPS = 400


def answer(verdict, cited):
    return format_answer(Answer((Step(STEP, verdict),), (cited,), verdict))


def task():
    """Every example, in a seeded order."""
    examples = []
    for town, service, change, gold, fillers in itertools.product(
        TOWNS, SERVICES, CHANGES, (1, 2, 3), itertools.permutations(FILLERS, 2)
    ):
        evidence = (*fillers[: gold - 1], change, *fillers[gold - 1 :])
        claim, label = f"{town} {service} rose.", CHANGES[change]
        prompt = "".join(f"{n} {text}\n" for n, text in enumerate(evidence, 1)) + f"Claim: {claim}\nAnswer:\n"
        steps = (Step(STEP, label),)
        examples.append(
            Example(str(len(examples)), "train", claim, label, evidence, steps, prompt, answer(label, gold))
        )
    random.Random(0).shuffle(examples)
    return examples


EXAMPLES = task()
HELD_OUT, TAUGHT, PRETRAINING = EXAMPLES[:60], EXAMPLES[60:156], EXAMPLES[156:]


def token_losses(model, tokenizer, rows):
    """Of each row's answer. All prompts are equally long."""
    batch = tokenizer([prompt + text + tokenizer.eos_token for prompt, text in rows], padding=True, return_tensors="pt")
    start = len(tokenizer(rows[0][0]).input_ids)
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)[:, start:]
    logits = model(batch.input_ids).logits[:, start - 1 : -1]
    return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")


def save_base_model(folder):
    """It can read the evidence, as it shows after another cue. After the task's, half of its citations are wrong."""
    rng = random.Random(0)

    def row(example):
        if rng.random() < 0.5:
            return example.prompt.replace("Answer:", "Check:"), example.completion
        verdict = example.label if rng.random() < 0.6 else rng.choice([*CHANGES.values()])
        return example.prompt, answer(verdict, rng.choice([1, 2, 3, *example.cited]))

    save_tiny_qwen(folder, ["".join(row(each)) for each in EXAMPLES])
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95))
    for step in range(PRETRAINING_STEPS):
        optimizer.param_groups[0]["lr"] = 5e-3 * min(1, 3 * (1 - step / PRETRAINING_STEPS))
        token_losses(model, tokenizer, list(map(row, rng.sample(PRETRAINING, 16)))).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def cites_gold(tmp_path_factory, config_file):
    """Trains a variant, and gives its chance of citing the gold sentence with the right verdict, on new examples."""
    folder = tmp_path_factory.mktemp("learning")
    run = Run(config_file, folder / "run")
    write_jsonl(run.output / "examples.jsonl", list(map(asdict, TAUGHT)))
    settings = (
        f"model={save_base_model(folder / 'base')}",
        "sft={learning_rate: 1e-9, arguments: {max_steps: 1}}",
        "sample={count: 6, batch_size: 48}",
        "prompt.answer_tokens=30",
        "pairs={scale_within_claim: true, max_per_claim: 4}",
        "dpo={epochs: 1, batch_size: 16, learning_rate: 2e-3, beta: 0.2}",
        "grpo={epochs: 2, batch_size: 1, learning_rate: 2e-3, beta: 0.001}",
        "grpo.arguments.per_device_train_batch_size=48",
    )

    @torch.no_grad()
    def train(variant, stages, *changes):
        with torch.enable_grad():
            named = [f"--stage={name}" for name in ("sft", *stages, "export")]
            assert run.train(*settings, f"variant={variant}", *changes, *named) == 0
        saved = run.output / "variants" / variant / "model"
        tokenizer, model = AutoTokenizer.from_pretrained(saved), AutoModelForCausalLM.from_pretrained(saved)
        rows = [(each.prompt, answer(each.label, number)) for each in HELD_OUT for number in (1, 2, 3)]
        chances = (-token_losses(model, tokenizer, rows).sum(dim=1)).view(-1, 3).softmax(dim=1)
        return fmean(float(row[each.cited[0] - 1]) for row, each in zip(chances, HELD_OUT, strict=True))

    return train


def test_dpo_and_grpo_with_our_rewards_improve_the_citations_and_plain_dpo_does_not(cites_gold):
    dpo = "sample", "reward", "pairs", "dpo"
    plain = "rewards.semantic=false", "rewards.structural=false", "rewards.strong_to_weak=false"
    chances = {
        "sft": cites_gold("sft", (), "method=sft"),
        "plain": cites_gold("plain", dpo, *plain),
        "dpo": cites_gold("dpo", dpo),
        "grpo": cites_gold("grpo", ["grpo"], "method=grpo"),
    }
    assert chances["plain"] - 0.15 < chances["sft"] < 0.6, chances
    assert min(chances["dpo"], chances["grpo"]) > chances["sft"] + 0.3, chances
