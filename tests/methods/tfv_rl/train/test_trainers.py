import json
import math
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments
from trl import SFTTrainer

from fv_harness.methods.tfv_rl.config import SftConfig
from fv_harness.methods.tfv_rl.pipeline import plan
from fv_harness.methods.tfv_rl.run_folder import RunFolder
from fv_harness.methods.tfv_rl.train.backbone import precision
from fv_harness.methods.tfv_rl.train.weighted_sft import weighted_row
from tests.support.files import read_jsonl
from tests.support.openai_server import Reply, openai_server
from tests.support.processes import ROOT, run, two_processes


def weights(adapter):
    return load_file(adapter / "adapter_model.safetensors")


def largest_change(first, second):
    before, after = weights(first), weights(second)
    assert before.keys() == after.keys()
    return max(float((before[name] - after[name]).abs().max()) for name in before)


def test_dpo_starts_from_the_sft_adapter_and_takes_it_as_its_reference(copied):
    every_step = "dpo.arguments={logging_steps: 1}"
    assert copied.train(every_step, "--stage", "dpo") == 0
    assert copied.report("dpo")["log"][0]["loss"] == pytest.approx(math.log(2), abs=1e-4)
    assert 0 < largest_change(copied.output / "sft_adapter", copied.model.parent / "adapter") < 0.01


def test_skipping_the_prompts_logits_does_not_change_what_dpo_learns(trained, copied, monkeypatch):
    monkeypatch.setattr("fv_harness.methods.tfv_rl.train.trainers._skip_prompt_logits", lambda _: None)
    shutil.rmtree(copied.model.parent / "adapter")
    assert copied.train("--stage", "dpo") == 0
    assert largest_change(trained.model.parent / "adapter", copied.model.parent / "adapter") < 1e-4


def test_sft_learns_the_whole_answer_and_its_end_but_not_the_prompt(copied, monkeypatch):
    batches, step = [], SFTTrainer.training_step
    monkeypatch.setattr(SFTTrainer, "training_step", lambda *args: batches.append(args[2]) or step(*args))
    long_prompts = read_jsonl(copied.output / "examples.jsonl")
    for example in long_prompts:
        example["prompt"] = "Padding. " * 200 + example["prompt"]
    (copied.output / "examples.jsonl").write_text("\n".join(map(json.dumps, long_prompts)))
    assert copied.train("--stage", "sft") == 0
    tokenizer = AutoTokenizer.from_pretrained(copied.model)
    # Longer than TRL's own limit, which would cut the answer off.
    assert min(batch["input_ids"].shape[1] for batch in batches) > 1024
    learned = [tokenizer.decode(row[row != -100]) for batch in batches for row in batch["labels"]]
    assert sorted(learned) == sorted(e["completion"] + "<|im_end|>" for e in long_prompts if e["split"] == "train")


@pytest.mark.parametrize(
    ("stage", "file", "answers"),
    [("sft", "examples.jsonl", ["completion"]), ("dpo", "variants/dpo/pairs.jsonl", ["chosen", "rejected"])],
)
def test_rows_that_are_too_long_are_left_out_whole_and_counted(copied, capsys, stage, file, answers):
    tokenizer = AutoTokenizer.from_pretrained(copied.model)
    rows = [row for row in read_jsonl(copied.output / file) if row.get("split") != "held_out"]
    lengths = [max(len(tokenizer(row["prompt"] + row[key]).input_ids) + 1 for key in answers) for row in rows]
    fitting = sum(length < max(lengths) for length in lengths)
    assert copied.train(f"{stage}.max_length={max(lengths) - 1}", "--stage", stage) == 0
    counts = [copied.report(stage)[key] for key in ("rows", "too_long", "dropped_by_trl", "trained_on")]
    assert counts == [len(rows), len(rows) - fitting, 0, fitting]
    assert copied.train(f"{stage}.max_length=10", "--stage", stage) == 1
    assert f"Raise {stage}.max_length" in capsys.readouterr().err


@pytest.mark.parametrize(("stage", "adapter"), [("sft", "sft_adapter"), ("dpo", "variants/dpo/adapter")])
def test_interrupted_training_resumes_to_the_same_weights(trained, copied, monkeypatch, stage, adapter):
    save = Trainer._save_checkpoint

    def save_and_stop(*args):
        save(*args)
        raise KeyboardInterrupt

    shutil.rmtree(copied.output / adapter)
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save_checkpoint", save_and_stop)
        assert copied.train(f"{stage}.save_steps=1", "--stage", stage) == 130
    assert copied.train("--stage", stage) == 0
    assert copied.report(stage)["resumed_from"] == "checkpoint-1"
    assert copied.report(stage)["steps"] > 1
    assert largest_change(trained.output / adapter, copied.output / adapter) < 1e-6


def test_grpo_trains_on_the_rewards_online(copied):
    assert copied.train("method=grpo", "sample.max_claims=5", "grpo.arguments={logging_steps: 1}") == 0
    report, variant = copied.report("grpo", "grpo"), copied.output / "variants" / "grpo"
    assert [report[key] for key in ("steps", "left_out_each_epoch", "failed")] == [2, 1, {}]
    assert max(entry.get("reward", 0) for entry in report["log"]) > 0
    assert {"rewards/prediction", "rewards/semantic", "rewards/structural"} <= report["log"][0].keys()
    assert 0 < largest_change(copied.output / "sft_adapter", variant / "model" / "adapter") < 0.01


def test_grpo_stops_when_its_judge_fails_too_often(copied, capsys, data_dir):
    with openai_server(answer=lambda _: Reply("Quota.", status=429)) as server:
        judge = json.dumps([{"endpoint": {"base_url": server.base_url, "model": "big", "attempts": 1}}])
        grpo = "method=grpo", "sample.max_claims=4", f"rewards.judges={judge}", "--until", "grpo"
        assert copied.train(*grpo) == 1
        assert "Judging failed on" in capsys.readouterr().err.splitlines()[-1]
        assert not (copied.output / "variants/grpo/adapter").exists()
        assert copied.train("max_failures=1", *grpo) == 0
    report = copied.report("grpo", "grpo")
    assert 0 < sum(report["failed"].values()) == report["judged"] < 16


def test_one_process_refuses_several_gpus(copied, monkeypatch, capsys):
    monkeypatch.setattr(TrainingArguments, "n_gpu", 2)
    assert copied.train("sft.epochs=2") == 1
    assert "Several GPUs are visible" in capsys.readouterr().err


def test_another_number_of_processes_has_other_checkpoints_but_redoes_no_finished_stage(trained, monkeypatch):
    alone = plan(trained.config()).stages[3].checkpoints
    monkeypatch.setenv("WORLD_SIZE", "2")
    stage = plan(trained.config()).stages[3]
    assert stage.checkpoints != alone
    assert stage.is_done()


@pytest.mark.parametrize(("config", "module"), [("two_cpus", "fv_harness"), ("fsdp", "tests.support.fsdp_on_cpus")])
def test_two_processes_train_and_share_the_sampling(copied, config, module):
    halves = "sft.batch_size=1", "dpo.batch_size=1", "sample.batch_size=3"
    command = ["train", *copied.arguments(*halves), "--overwrite"]
    if config == "fsdp":
        grpo = "method=grpo", "grpo.batch_size=1", "sample.max_claims=4"
        command += ["--then", "train", *copied.arguments(*halves, *grpo)]
    output = run(*two_processes(config), "-m", module, *command, cwd=ROOT)
    assert output.stdout.count(str(copied.model)) == 1
    if config == "fsdp":
        assert [copied.report("grpo", "grpo")[key] for key in ("processes", "steps")] == [2, 2]
        assert largest_change(copied.output / "sft_adapter", copied.output / "variants/grpo/model/adapter") > 0
    for stage in ("sft", "dpo"):
        report = copied.report(stage)
        assert (report["processes"], report["steps"]) == (2, (report["rows"] + 1) // 2)
    assert largest_change(copied.output / "sft_adapter", copied.model / "adapter") > 0
    shared = read_jsonl(copied.output / "samples.jsonl")
    assert copied.report("sample")["processes"] == 2
    for name in ("samples.jsonl", "journals/answers.jsonl"):
        (copied.output / name).unlink()
    assert copied.train(*halves, "--stage", "sample") == 0
    assert read_jsonl(copied.output / "samples.jsonl") == shared


@pytest.mark.parametrize(("short", "whole"), [(0, True), (1, True), (1, False)])
def test_a_share_of_the_loss_goes_to_each_labels_first_mention_where_a_row_may_end(trained, short, whole):
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    start, rest = "1. Parks. [", "REFUTES]\n2. Spending fell.\nSentences: 1\nVerdict: REFUTES"
    example = replace(RunFolder(trained.config()).read_examples("train")[0], completion=start + rest)
    row = weighted_row(tokenizer, example, SftConfig(short_prompts=short, label_weight=0.6), whole=whole)
    ids, loss = torch.tensor(row["input_ids"]), torch.tensor(row["weights"])
    assert (float(loss.sum()), int((loss > 0.6).sum())) == (pytest.approx(1), 1)
    assert tokenizer.decode(ids[: loss.argmax()]) == example.asked(short=short) + start
    assert tokenizer.decode(ids[loss == 0]) == example.asked(short=short)
    assert ids[-1] == tokenizer.eos_token_id if whole else len(ids) == loss.argmax() + 1
    assert ("Oak" in example.asked(short=short)) != short


@pytest.mark.parametrize(("whole", "weighted"), [(False, "2"), (True, "22")])
def test_a_share_of_the_loss_goes_to_the_cited_numbers(trained, whole, weighted):
    tokenizer = AutoTokenizer.from_pretrained(trained.model)
    answer = "1. Parks in 1999. [REFUTES]\n2. [2] It fell by 3.\nSentences: 2\nVerdict: REFUTES"
    example = replace(RunFolder(trained.config()).read_examples("train")[0], completion=answer)
    row = weighted_row(tokenizer, example, SftConfig(citation_weight=0.6), whole=whole)
    ids, loss = torch.tensor(row["input_ids"]), torch.tensor(row["weights"])
    assert (float(loss.sum()), tokenizer.decode(ids[loss > 0.3]).replace(" ", "")) == (pytest.approx(1), weighted)
    assert whole or tokenizer.decode(ids).endswith("[REFUTES]\n2. [2")


def test_the_weighted_loss_is_that_of_each_row_alone_and_moves_only_the_top_layers(copied):
    one_step = "sft={epochs: 1, batch_size: 3, label_weight: 0.5, short_prompts: 0.5}", "lora.top_layers=1"
    logged = "sft.arguments={gradient_accumulation_steps: 3, logging_steps: 1}"
    assert copied.train(*one_step, logged, "--stage", "sft") == 0
    config, losses = copied.config(*one_step), []
    tokenizer, model = AutoTokenizer.from_pretrained(config.model), AutoModelForCausalLM.from_pretrained(config.model)
    for example in RunFolder(config).read_examples("train"):
        ids, shares = map(torch.tensor, weighted_row(tokenizer, example, config.sft, whole=True).values())
        losses.append(cross_entropy(model(ids[None]).logits[0, :-1].detach(), ids[1:], reduction="none") @ shares[1:])
    assert copied.report("sft")["log"][0]["loss"] == pytest.approx(float(sum(losses)) / 9, rel=1e-3)
    layers = {name.partition(".layers.")[2][0] for name in weights(copied.output / "sft_adapter")}
    assert layers == {str(model.config.num_hidden_layers - 1)}


@pytest.mark.parametrize(("instructions", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_dtype_auto_follows_the_processor_and_redoes_no_finished_stage(trained, monkeypatch, instructions, dtype):
    monkeypatch.setattr("fv_harness.methods.tfv_rl.train.backbone.has_bfloat16", lambda _: instructions)
    auto, named = (plan(trained.config(f"dtype={each}")).stages[3] for each in ("auto", dtype))
    assert (precision(trained.config("dtype=auto")), auto.is_done(), named.is_done()) == (dtype, True, not instructions)


def test_sft_goes_on_from_the_warmups_adapter(copied):
    assert copied.train("warmup={epochs: 1, learning_rate: 1e-3}", "sft.learning_rate=1e-6", "--until", "sft") == 0
    warmed = weights(copied.output / "warmup_adapter")
    assert max(float(value.abs().max()) for name, value in warmed.items() if "lora_B" in name) > 1e-4
    assert 0 < largest_change(copied.output / "warmup_adapter", copied.output / "sft_adapter") < 1e-5
