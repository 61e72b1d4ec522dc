import json
import math
import shutil

import pytest
from safetensors.torch import load_file
from transformers import AutoTokenizer, Trainer, TrainingArguments
from trl import SFTTrainer

from fv_harness.tfv_rl.pipeline import plan
from tests.support.files import read_jsonl
from tests.support.openai_server import Reply, openai_server
from tests.support.processes import run, two_processes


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
    assert stage.fingerprint == trained.report("sft")["fingerprint"]


def test_two_processes_run_sft_and_dpo_under_accelerate(copied):
    halves = "sft.batch_size=1", "dpo.batch_size=1"
    output = run(*two_processes(), "-m", "fv_harness", "train", *copied.arguments(*halves))
    assert output.stdout.count(str(copied.model)) == 1
    for stage in ("sft", "dpo"):
        report = copied.report(stage)
        assert (report["processes"], report["steps"]) == (2, (report["rows"] + 1) // 2)
    assert largest_change(copied.output / "sft_adapter", copied.model / "adapter") > 0
