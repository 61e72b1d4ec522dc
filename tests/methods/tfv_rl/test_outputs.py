"""What a run may replace, and what its reports vouch for."""

import shutil
from operator import attrgetter

import pytest

from fv_harness.methods.tfv_rl import pipeline
from fv_harness.models.training_record import find_record
from tests.support.articles import articles, write_articles
from tests.support.files import fever_claim, read_jsonl, write_fever, write_jsonl

GRPO = "method=grpo", "variant=dpo", "sample.max_claims=2"


def weights(adapter):
    return (adapter / "adapter_model.safetensors").read_bytes()


def test_an_adapter_that_grpo_replaced_is_not_taken_for_dpos(trained, copied, capsys):
    assert copied.train(*GRPO) == 0
    assert weights(copied.model / "adapter") != weights(trained.model / "adapter")
    assert copied.train("--stage", "export") == 1
    assert "Run the stage dpo again" in capsys.readouterr().err
    assert copied.train() == 0
    assert weights(copied.model / "adapter") == weights(trained.model / "adapter")


def test_a_stage_that_stops_before_it_writes_leaves_the_old_output_done(copied, caplog):
    assert copied.train(*GRPO, "grpo.batch_size=3") == copied.train("sft.max_length=10") == 1
    caplog.clear()
    assert copied.train("assess=true") == 0
    assert not [message for message in caplog.messages if message.endswith(": starting")]


def test_a_source_that_changes_while_it_is_read_is_read_again(fresh, tmp_path, monkeypatch):
    source, run = write_articles(tmp_path / "own.jsonl", articles()[:2]), pipeline.collect
    arguments = f"collect.sources=[{source}]", "--until", "collect"
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "collect", lambda *given: (run(*given), write_articles(source))[0])
        assert fresh.train(*arguments) == 0
    assert fresh.train(*arguments) == 0
    assert fresh.report("collect")["articles"] == 12


@pytest.mark.parametrize("source", ["articles.jsonl", "examples.jsonl", ""])
def test_no_stage_writes_into_a_source(fresh, capsys, source):
    fresh.output.mkdir()
    file = write_articles(fresh.output / (source or "own.jsonl"))
    assert fresh.train(f"collect.sources=[{fresh.output / source}]") == 1
    assert "into the source" in capsys.readouterr().err
    assert (list(fresh.output.iterdir()), read_jsonl(file)) == ([file], articles())


@pytest.mark.parametrize(("ours", "cause"), [(False, "was not written by a stage"), (True, "has been edited")])
def test_the_users_own_examples_are_not_replaced(copied, capsys, ours, cause):
    file = copied.output / "examples.jsonl"
    own = read_jsonl(file)[-2:]
    if not ours:
        shutil.rmtree(copied.output)
    write_jsonl(file, own)
    assert copied.train("prompt.sentences=2") == 1
    assert f"examples.jsonl {cause}" in capsys.readouterr().err
    assert read_jsonl(file) == own


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "kept", "cause"),
    [
        (["dpo.beta=0.5"], "dpo/model", "dpo.beta was 0.1 and is 0.5"),
        (["pairs.max_per_claim=2", "--until", "pairs"], "dpo/model", "pairs.max_per_claim was 1 and is 2"),
        (["export_dtype=bfloat16", "--dry-run"], "dpo/model", "export_dtype was float32 and is bfloat16"),
        (GRPO, "dpo/model", "the stage dpo wrote it, and not grpo"),
        (["variant=new", "sft.epochs=2"], "sft_adapter", "sft.epochs was 1.0 and is 2.0"),
        (["variant=new", "seed=1"], "sft_adapter", "seed was 0 and is 1"),
        (["variant=new", "warmup={}"], "sft_adapter", "input.warmup was null"),
        (["variant=new", "sample.count=2"], "dpo/rewards.jsonl", "sample.count was 4 and is 2"),
    ],
)
def test_without_overwrite_a_change_to_finished_work_is_refused_before_any_other(
    guarded, capsys, arguments, kept, cause
):
    before = contents(guarded.output)
    assert guarded.train(*arguments) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert f"{kept} is finished" in message and cause in message and "--overwrite" in message
    assert contents(guarded.output) == before


def test_what_decides_no_weight_may_change(guarded, caplog):
    assert guarded.train("max_failures=0.5", "teacher.batch_size=2", "sft.save_steps=7", "grpo.beta=1") == 0
    assert not [message for message in caplog.messages if message.endswith(": starting")]


@pytest.mark.parametrize("key", ["model", "teacher.nli", "rewards.embedder"])
def test_a_local_model_may_move_but_not_change(guarded, tmp_path, capsys, key):
    moved = shutil.copytree(attrgetter(key)(guarded.config()), tmp_path / "moved")
    assert guarded.train(f"{key}={moved}", "--dry-run") == 0
    assert "to do" not in capsys.readouterr().out
    (moved / "model.safetensors").write_bytes(b"trained again")
    assert guarded.train(f"{key}={moved}") == 1
    assert f"and is {moved}" in capsys.readouterr().err


def test_a_benchmark_that_comes_or_goes_costs_no_training_and_is_left_out_of_the_next(guarded, data_dir, caplog):
    def started():
        names = [message.partition(":")[0] for message in caplog.messages if message.endswith(": starting")]
        caplog.clear()
        return names

    taught = [row["claim"] for row in read_jsonl(guarded.output / "examples.jsonl") if row["split"] == "train"]
    benchmark = write_jsonl(data_dir / "fever/paper_test.jsonl", [fever_claim(0, taught[0].upper())])
    assert guarded.train("method=sft", "--overwrite") == 0
    assert "has 1 of its claims" in caplog.text
    assert started() == ["export"]
    assert taught[0] in find_record(str(guarded.output / "variants/sft/model")).data[0].claims

    again = "method=sft", "sft.epochs=2"
    assert guarded.train(*again, "--overwrite") == 0
    assert "of its claims" not in caplog.text
    assert started() == ["filter", "decompose", "sft", "export"]
    assert guarded.report("filter")["dropped"]["in_fever_paper_test"] == 1
    (data,) = find_record(str(guarded.output / "variants/sft/model")).data
    assert (data.records, data.left_out, [claim in data.claims for claim in taught]) == (8, 1, [False] + [True] * 8)
    benchmark.unlink()
    assert (guarded.train(*again), started()) == (0, [])


@pytest.mark.parametrize("form", ["Evidence:\n[1] No.\n\nClaim: {}\nAnswer:\n", "Is this so?\nQ: {}\n"])
def test_pairs_that_the_user_wrote_hold_no_evaluation_claim_and_are_hashed(copied, data_dir, capsys, form):
    write_jsonl(data_dir / "fever/paper_dev.jsonl", [fever_claim(0, "Zoë's owls hunt.")])
    for claim, status in (("ZOES  owls hunt", 1), ("Owls sing.", 0)):
        pair = {"prompt": form.format(claim), "chosen": "Verdict: REFUTES", "rejected": "No."}
        write_jsonl(copied.model.parent / "pairs.jsonl", [pair])
        assert copied.train("--stage", "dpo", "--stage", "export") == status
    assert "evaluates on 1 of the claims in" in capsys.readouterr().err
    assert "Owls sing." in find_record(str(copied.model)).data[-1].claims


@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--stage", "export", "--overwrite"]])
def test_a_model_without_reports_is_never_replaced(guarded, capsys, flags):
    shutil.rmtree(guarded.model.parent / "reports")
    before = contents(guarded.output)
    assert guarded.train(*flags) == 1
    assert "was not written by a stage" in capsys.readouterr().err
    assert contents(guarded.output) == before


def test_a_stage_that_is_overwritten_alone_leaves_the_model_guarded(guarded, capsys):
    before = contents(guarded.model)
    assert guarded.train("dpo.beta=0.5", "--until", "dpo", "--overwrite") == 0
    assert guarded.train("dpo.beta=0.5") == guarded.train() == 1
    assert "adapter has changed" in capsys.readouterr().err
    assert contents(guarded.model) == before


def test_examples_that_the_user_wrote_may_hold_no_evaluation_claim(trained, fresh, data_dir, capsys):
    own = write_jsonl(fresh.output / "examples.jsonl", read_jsonl(trained.output / "examples.jsonl")[-2:])
    write_jsonl(data_dir / "fever/paper_dev.jsonl", [fever_claim(0, read_jsonl(own)[0]["claim"])])
    assert fresh.train("--stage", "sft") == 1
    assert "evaluates on 1 of the claims in" in capsys.readouterr().err


def test_a_new_corpus_is_noticed(fresh, data_dir, caplog):
    claims = [fever_claim(0, "Owls hunt.", "SUPPORTS", [("Owl", 0)])]
    for text in ("Owls hunt mice.", "Owls hunt voles."):
        write_fever(data_dir, claims, {"Owl": f"0\t{text}"}, split="train")
        assert fresh.train("collect.datasets=[fever]", "--until", "collect") == 0
        assert text in (fresh.output / "articles.jsonl").read_text()


def test_a_model_that_starts_from_one_of_ours_has_seen_its_claims_too(trained, fresh):
    assert fresh.train(f"model={trained.model}", "method=sft", "filter.max_records=2") == 0
    inherited, own = find_record(str(fresh.output / "variants/sft/model")).data
    assert ([inherited], own.records) == (find_record(str(trained.model)).data, 2)
