"""What a run may replace, and what its reports vouch for."""

import shutil

import pytest

from fv_harness.methods.tfv_rl import pipeline
from fv_harness.training.stage import TrackedStage
from tests.support.articles import articles, write_articles
from tests.support.files import read_jsonl, write_jsonl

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


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_run_that_stops_between_output_and_report_is_redone(fresh, monkeypatch, earlier_run):
    def stop(*_):
        raise KeyboardInterrupt

    assert fresh.train("--until", "filter" if earlier_run else "collect") == 0
    with monkeypatch.context() as patch:
        patch.setattr(TrackedStage, "_finish", stop)
        assert fresh.train("filter.max_records=1", "--until", "filter") == 130
    assert fresh.train("--until", "filter") == 0
    assert len(read_jsonl(fresh.output / "records.jsonl")) == 12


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


@pytest.mark.parametrize(("change", "stage"), [("sft.epochs=0.2", "sft"), ("sample.max_claims=1", "sample")])
def test_replacing_what_variants_share_names_those_made_from_it(copied, caplog, change, stage):
    assert copied.train("variant=new", change, "--until", stage) == 0
    (warning,) = [message for message in caplog.messages if "will be replaced" in message]
    assert "made from the old one: dpo." in warning
