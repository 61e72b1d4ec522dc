import json
from collections import Counter

import pytest
import torch
from filelock import FileLock

from fv_harness.errors import Failure, FvError
from fv_harness.methods import shipped_recipes
from fv_harness.methods.tfv_rl.config import TfvRlConfig
from fv_harness.methods.tfv_rl.pipeline import plan
from fv_harness.methods.tfv_rl.rewards.trl_rewards import TrlRewards
from fv_harness.methods.tfv_rl.train.backbone import load_backbone, load_tokenizer
from fv_harness.methods.tfv_rl.train.generation import Decoding, LocalGenerator
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable
from fv_harness.training.recipe import load_config
from scripts.measure import tfv_rl_rewards as check_tfv_rl_rewards
from tests.support.articles import articles, write_articles
from tests.support.files import read_jsonl, write_jsonl
from tests.support.openai_server import OUT_OF_QUOTA, Reply, material, obliging, openai_server

PLAIN = "variant=plain", "rewards.semantic=false", "rewards.structural=false", "rewards.strong_to_weak=false"


def started(caplog):
    names = [message.partition(":")[0] for message in caplog.messages if message.endswith(": starting")]
    caplog.clear()
    return names


def endpoint(server, **settings):
    return json.dumps({"base_url": server.base_url, "model": "big", "attempts": 1} | settings)


def test_a_second_run_does_nothing_and_a_change_redoes_only_what_follows_from_it(copied, caplog):
    assert (copied.train("assess=true"), started(caplog)) == (0, [])
    assert (copied.train("pairs.max_per_claim=2"), started(caplog)) == (0, ["pairs", "dpo", "export"])
    assert (copied.train(*PLAIN), started(caplog)) == (0, ["reward", "pairs", "dpo", "export"])
    assert {pair["margin"] for pair in read_jsonl(copied.output / "variants/plain/pairs.jsonl")} == {1}
    assert (copied.train("method=sft"), started(caplog)) == (0, ["export"])


def test_held_out_records_are_only_assessed(trained):
    ids = {split: set() for split in ("train", "held_out")}
    for example in read_jsonl(trained.output / "examples.jsonl"):
        ids[example["split"]].add(example["id"])
    samples = Counter(row["id"] for row in read_jsonl(trained.output / "samples.jsonl"))
    assert samples == dict.fromkeys(ids["train"], 4)
    assessed = read_jsonl(trained.model.parent / "held_out.jsonl")
    assert {(row["model"], row["id"]) for row in assessed} == {
        (model, key) for model in ("untrained", "sft", "dpo") for key in ids["held_out"]
    }
    totals = [row["reward"]["total"] for row in assessed if row["model"] == "dpo"]
    assert trained.report("assess")["dpo"]["rewards"]["total"]["mean"] == pytest.approx(sum(totals) / 3, abs=1e-4)


def test_the_reports_count_removed_sentences_and_pairs_by_label(trained):
    assert trained.report("filter")["removed_sentences"] == {"thinking_states_rating": 12}
    labels = {row["id"]: row["label"] for row in read_jsonl(trained.output / "examples.jsonl")}
    pairs = Counter(labels[pair["id"]] for pair in read_jsonl(trained.model.parent / "pairs.jsonl"))
    assert Counter({label: row["pairs"] for label, row in trained.report("pairs")["by_label"].items()}) == pairs


@pytest.mark.parametrize(("wins", "status", "outcome"), [(18, 0, "met"), (17, 1, "missed")])
def test_the_reward_check_fails_when_a_target_is_missed(copied, monkeypatch, capsys, wins, status, outcome):
    counts = dict.fromkeys(("shuffled", "labels_flipped", "padded"), (15, 20)) | {"another_article": (wins, 20)}
    monkeypatch.setattr(check_tfv_rl_rewards, "count_wins", lambda *_: counts)
    assert check_tfv_rl_rewards.main(copied.arguments()) == status
    _, another, *rest = capsys.readouterr().out.splitlines()
    assert another.endswith(f"target 90%: {outcome}")
    assert [line.partition(": ")[2] for line in rest[:3]] == ["15 of 20 (75.0%), target 75%: met"] * 3
    assert sum(int(line.split()[-1]) for line in rest[3:]) == 3


def test_a_recipes_rewards_serve_a_trainer_of_the_users(trained, fresh):
    rewards = TrlRewards.from_recipe(*trained.arguments())
    scored = read_jsonl(trained.model.parent / "rewards.jsonl")[:8]
    totals = rewards.total([row["text"] for row in scored], [row["id"] for row in scored])
    assert totals == pytest.approx([row["reward"]["total"] for row in scored], abs=1e-4)
    assert (len(rewards.dataset()), rewards.dataset().column_names) == (9, ["prompt", "example_id"])
    with pytest.raises(FvError, match="--until decompose"):
        TrlRewards.from_recipe(*fresh.arguments())


def test_the_combiner_is_fitted_before_the_rewards(copied, caplog):
    assert copied.train("rewards.combiner_pairs=4", "--until", "reward") == 0
    assert (started(caplog), copied.report("combiner")["pairs"]) == (["combiner", "reward"], 4)


def test_a_stage_runs_alone_on_the_users_own_file(trained, fresh):
    write_jsonl(fresh.output / "examples.jsonl", read_jsonl(trained.output / "examples.jsonl")[-2:])
    assert fresh.train("--stage", "sft") == 0
    assert fresh.report("sft")["trained_on"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stage", "dop"], "no stage 'dop'"),
        (["variant=new", "--stage", "dpo"], "Run the stage pairs first"),
        (["sft.epochs=2", "--stage", "dpo"], "Run the stage sft again"),
        (["collect.datasets=[wice]"], "wice has no training data"),
        (["sample.short_prompts=true"], "Set sft.short_prompts"),
        (["warmup.arguments.packing=true"], "warmup.arguments cannot set packing"),
        (["sft.epoch=2"], "unknown key sft.epoch"),
        (["sft.arguments.packing=true"], "cannot set packing"),
        (["lora.targets=[q_proj, v_prj]"], "['v_prj'] names no layer"),
        (["filter.min_claim_words=99"], "short_claim: 12"),
        (["prompt.answer_tokens=5"], "long_answer: 12"),
        (["pairs={alpha: 0.9999}"], "Lower pairs.alpha"),
        ([*PLAIN, "rewards.prediction=false"], "every reward is off"),
    ],
)
def test_a_mistake_gets_one_line(copied, capsys, arguments, message):
    assert copied.train(*arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_dry_run_checks_what_the_stages_need_and_writes_nothing(fresh, capsys):
    assert fresh.train("--dry-run", "method=grpo") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Data: 12 records from 12 articles, 3 held out"
    assert [line.partition(":")[0] for line in lines[1:6]] == [
        "Model",
        "Embedder",
        "Teacher",
        "Disk",
        "Memory, estimated",
    ]
    assert [line.split()[0] for line in lines[6:10]] == ["sft", "grpo", "export", "Stages:"]
    stages = ["collect", "filter", "decompose", "sft", "grpo", "export"]
    assert [line.split()[:3] for line in lines[10:]] == [[name, "to", "do"] for name in stages]
    assert not fresh.output.exists()


def test_a_dry_run_tells_which_stages_a_change_would_run_again(copied, capsys):
    assert copied.train("pairs.max_per_claim=2", "--dry-run") == 0
    due = [line.split()[0] for line in capsys.readouterr().out.splitlines() if " to do " in line]
    assert due == ["pairs", "dpo", "export"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("collect.sources=[no/such/folder]", "does not exist"),
        ("filter.min_claim_words=99", "short_claim: 12"),
        ("model=./no/such/folder", "Cannot load the model"),
        ("lora.targets=[v_prj]", "names no layer"),
        ("lora.targets=[q_proj, lm_head]", "['lm_head'] names no layer"),
        ("dpo.arguments.lr_scheduler_type=steep", "dpo: the training arguments cannot be used"),
        ("rewards.embedder=./no/such/folder", "Cannot load the model"),
        ("teacher.nli=./no/such/folder", "Cannot load the model"),
    ],
)
def test_a_dry_run_meets_what_a_late_stage_would(fresh, capsys, change, message):
    assert fresh.train(change, "--dry-run") == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_dry_run_asks_the_server_each_time(fresh, capsys):
    with openai_server() as server:
        arguments = f"teacher.endpoint={endpoint(server)}", "--dry-run"
        assert (fresh.train(*arguments), len(server.requests)) == (0, 1)
        server.script.append(Reply("No JSON."))
        assert fresh.train(*arguments) == 1
    assert "failed on a trial question" in capsys.readouterr().err


def test_two_runs_cannot_share_a_folder(copied, capsys):
    with FileLock(copied.output / ".lock"):
        assert copied.train() == 1
    assert "Another run is using" in capsys.readouterr().err


def test_a_served_teacher_is_asked_again_only_for_what_failed_and_its_key_reaches_no_file(
    fresh, data_dir, monkeypatch, capsys, caplog
):
    key, once = "sk-a-made-up-key-0123456789", ["method=sft"]
    monkeypatch.setenv("TEACHER_KEY", key)
    with openai_server(Reply(f"Bad {key}", status=500)) as server:
        once.append(f"teacher.endpoint={endpoint(server, api_key_env='TEACHER_KEY')}")
        assert fresh.train(*once) == fresh.train(*once) == 0
        assert (sum(fresh.report("decompose")["failed"].values()), len(server.requests)) == (1, 1 + 11 * 2)
        written = b"".join(path.read_bytes() for path in fresh.output.parent.rglob("*") if path.is_file())
        assert fresh.train(*once, "--stage", "decompose") == 1
        assert fresh.train(*once, "--stage", "decompose", "--overwrite") == 0
        assert (fresh.report("decompose")["failed"], len(server.requests)) == ({}, 1 + 12 * 2)
    assert key not in repr([written, capsys.readouterr(), caplog.text])
    training = (fresh.output / "variants/sft/model/training.json").read_text()
    assert json.loads(training)["teacher"] == "big"
    assert server.base_url not in training


def test_a_teacher_that_is_out_of_quota_stops_the_run_whatever_share_may_fail(fresh, data_dir, capsys):
    with openai_server(
        answer=lambda request: obliging(request) if len(server.requests) < 24 else OUT_OF_QUOTA
    ) as server:
        arguments = f"teacher.endpoint={endpoint(server)}", "max_failures=1", "--until", "decompose"
        assert fresh.train(*arguments) == 1
        assert "out of quota" in capsys.readouterr().err.splitlines()[-1]
        server.answer = obliging
        assert (fresh.train(*arguments), len(server.requests)) == (0, 25)


def test_an_inconsistent_decomposition_is_dropped_and_counted(fresh, data_dir):
    def answer(request):
        given = material(request)
        poor = "steps" in given and "Alderby" in given["claim"]
        return Reply({"feedback": "", "consistency": 0.8}) if poor else obliging(request)

    with openai_server(answer=answer) as server:
        assert fresh.train(f"teacher.endpoint={endpoint(server)}", "--until", "decompose") == 0
    assert fresh.report("decompose")["dropped"]["inconsistent"] == 3
    assert "Alderby" not in (fresh.output / "examples.jsonl").read_text()


def test_the_run_stops_if_over_half_of_a_source_gives_no_sound_example(fresh, data_dir, capsys):
    def answer(request):
        given = material(request)
        if "earlier_faults" in given and "parks" not in given["claim"]:
            return Reply({"facts": ["A."], "steps": [{"text": "So.", "labels": [], "evidence": []}]})
        return obliging(request)

    write_articles(source := data_dir / "own.jsonl", [each for each in articles() if each["rating"] != "half-true"])
    with openai_server(answer=answer) as server:
        arguments = f"teacher.endpoint={endpoint(server)}", f"collect.sources=[{source}]", "--until", "decompose"
        assert fresh.train(*arguments) == 1
        assert "5 of the 8 records of PolitiFact articles give no sound example" in capsys.readouterr().err
        assert fresh.train("max_dropped=0.7", "filter.held_out=0", *arguments) == 0
    report = fresh.report("decompose")
    assert report["by_source"] == {"PolitiFact articles": {"kept": 3, "no_citation": 5}}
    assert report["mended"] == {"step_labels": report["labels"]["SUPPORTS"]}


def test_samples_can_come_from_a_server(copied):
    with openai_server(answer=lambda request: Reply(str(request["seed"]), finish_reason="length")) as server:
        assert copied.train(f"sample.endpoint={endpoint(server)}", "--stage", "sample") == 0
    prompts = [row["prompt"] for row in read_jsonl(copied.output / "examples.jsonl") if row["split"] == "train"]
    assert Counter(request["prompt"] for request in server.requests) == dict.fromkeys(prompts, 4)
    assert len(server.requests[0]["prompt"]) > min(map(len, prompts))
    assert len({row["text"] for row in read_jsonl(copied.output / "samples.jsonl")}) == 36
    assert [copied.report("sample")[key] for key in ("answers", "cut_off", "unanswered")] == [36] * 3


@torch.no_grad()
def test_reading_a_prompt_once_for_all_its_answers_changes_none_of_them(trained):
    name, tokenizer = str(trained.model), load_tokenizer(str(trained.model))
    model = load_backbone(name, "float32", tokenizer)
    prompts = [read_jsonl(trained.output / "examples.jsonl")[0]["prompt"], "Claim: Parks.\nAnswer:\n"]
    *batched, too_long = LocalGenerator(name, "float32", None, Decoding(40, count=2))([*prompts, "§" * 9000])
    for prompt, answers in zip(prompts, batched, strict=True):
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        alone = tokenizer.decode(model.generate(ids, max_new_tokens=40)[0, ids.shape[1] :], skip_special_tokens=True)
        assert [answer.text for answer in answers] == [alone] * 2
    assert isinstance(too_long, Failure)


def test_a_journal_survives_a_torn_line_and_too_many_failures_stop_the_work_early(tmp_path):
    asked, journal = [], tmp_path / "journal.jsonl"

    def square(below):
        def work(batch):
            asked.extend(batch)
            return [number**2 if number < below else Failure("down") for number in batch]

        return resumable(journal, range(10), work, kind=int, settings=0, batch_size=2, tolerance=Tolerance("It", 0.2))

    with pytest.raises(FvError, match=r"It failed on 3 of 10 items \(3 x down\)"):
        square(below=3)
    journal.write_text(journal.read_text() + '{"key": "ha')
    assert square(below=9) == ([number**2 for number in range(9)] + [Failure("down")], {"down": 1})
    assert asked == [*range(6), *range(3, 10)]


def test_work_that_only_fails_stops_at_once_unless_some_of_it_is_already_done(tmp_path, caplog):
    asked = []

    def attempt(items, answer):
        def work(batch):
            asked.extend(batch)
            return list(map(answer, batch))

        tolerance = Tolerance("It", 0.2, could_fail=lambda result: result != 0)
        return resumable(tmp_path / "journal", items, work, kind=int, settings=0, batch_size=8, tolerance=tolerance)[1]

    with pytest.raises(FvError, match="It failed on 20 of 20 items"):
        attempt(range(1000), lambda number: Failure("down") if number % 2 else 0)
    assert (len(asked), caplog.messages) == (40, ["It failed on an item: down"])
    for _ in range(2):
        assert attempt(range(1000), lambda number: Failure("long") if number >= 950 else 1) == {"long": 50}


@pytest.mark.parametrize("name", [name for name in shipped_recipes() if name.startswith("tfv_rl/")])
def test_each_shipped_config_loads_and_calls_no_endpoint(name):
    config = load_config(TfvRlConfig, shipped_recipes()[name])
    assert config.method in [stage.name for stage in plan(config).stages]
    assert config.teacher.endpoint is config.sample.endpoint is None
