"""Reports and `use_cache` go by what decides the answers."""

import json
import shutil

import pytest
import torch
from datasets import Dataset
from huggingface_hub import constants
from lm_eval import evaluator, simple_evaluate
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import fv_harness as fv
from fv_harness.errors import FvError
from fv_harness.harness.task import VerificationTask
from fv_harness.models.weights import weights_id
from fv_harness.runs.reading import read_runs
from tests.support.counting import Constant, asked
from tests.support.runs import markdown_report
from tests.support.scripted import Scripted, evaluate, load_task, manager
from tests.support.tiny_qwen import save_tiny_qwen

pytestmark = pytest.mark.usefixtures("counted")


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return save_tiny_qwen(tmp_path_factory.mktemp("qwen"))


def hf(folder, model_args, task="fv_sample_closed_mc", **arguments):
    """What `--model hf` answered, and its identity."""
    evaluate(task, "hf", output=folder, model_args=model_args, device="cpu", limit=2, **arguments)
    (run,) = read_runs([max(folder.rglob("results_*"), key=lambda path: path.name)])
    assert run.evaluations[0].provenance.package_version
    return [case.prediction.probabilities for case in run.evaluations[0].cases], run.model.identity


def train_again(folder, factor=-1):
    model = AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        model.model.norm.weight *= factor
    model.save_pretrained(folder)


def test_two_settings_of_one_class_are_two_rows_that_say_how_they_differ_and_have_no_gain(tmp_path):
    fv.evaluate(Constant("SUPPORTS"), "fv_sample", output_path=tmp_path / "run", name="mine")
    fv.evaluate(Constant("REFUTES"), "fv_sample_closed", output_path=tmp_path / "run", name="mine")
    assert [run.label for run in read_runs([tmp_path / "run"])] == ["mine (verdict=SUPPORTS)", "mine (verdict=REFUTES)"]
    assert "Gain over closed book" not in markdown_report(tmp_path / "run")
    fv.evaluate(Constant("SUPPORTS"), "fv_sample_closed", output_path=tmp_path / "other", name="another name")
    assert "Gain over closed book" in markdown_report(tmp_path / "run", tmp_path / "other")


def test_use_cache_answers_only_for_the_same_verifier_and_evidence(tmp_path):
    def count(verdict, sentences):
        fv.evaluate(Constant(verdict), "fv_sample", limit=2, fv_sentences=sentences, use_cache=str(tmp_path / "c"))
        return len(asked())

    assert [count("SUPPORTS", 4), count("REFUTES", 4), count("SUPPORTS", 4), count("SUPPORTS", 5)] == [2, 2, 0, 2]


def test_weights_trained_again_at_one_path_are_another_model_and_a_copy_is_not(qwen, tmp_path):
    model, cache = shutil.copytree(qwen, tmp_path / "tuned"), str(tmp_path / "cache")
    first, identity = hf(tmp_path / "run", f"pretrained={model}", use_cache=cache)
    assert (identity.weights, identity.precision) == ({"model": weights_id(qwen)}, "float32")
    assert hf(tmp_path / "copy", f"pretrained={qwen},dtype=float32")[1].key == identity.key
    train_again(model)
    assert hf(tmp_path / "run", f"pretrained={model}", use_cache=cache)[0] != first
    labels = [f"tuned (weights {weights_id(each)[:8]})" for each in (qwen, model)]
    assert [run.label for run in read_runs([tmp_path / "run"])] == labels
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(HFLM, "_model_call")
        assert hf(tmp_path / "cached", f"pretrained={qwen}", use_cache=cache)[0] == first


def test_the_precision_an_adapter_and_a_hub_commit_are_recorded(qwen, tmp_path, monkeypatch):
    assert hf(tmp_path / "a", f"pretrained={qwen},dtype=bfloat16")[1].precision == "bfloat16"
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(qwen), LoraConfig(r=2, target_modules=["q_proj"]))
    adapted.save_pretrained(tmp_path / "lora")
    first = hf(tmp_path / "b", f"pretrained={qwen},peft={tmp_path}/lora")[1].weights
    next(each for name, each in adapted.named_parameters() if "lora_B" in name).data += 1
    adapted.save_pretrained(tmp_path / "lora")
    second = hf(tmp_path / "b", f"pretrained={qwen},peft={tmp_path}/lora")[1].weights
    assert first["model"] == second["model"] == weights_id(qwen) and first["adapter"] != second["adapter"]
    repository = tmp_path / "hub" / "models--org--m"
    shutil.copytree(qwen, repository / "snapshots" / ("c" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("c" * 40)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    results = evaluate("fv_sample_closed", lambda _: "", model_args="pretrained=org/m", limit=1)
    assert results["configs"]["fv_sample_closed"]["metadata"]["provenance"]["model"]["weights"] == {"model": "c" * 40}


def test_a_model_object_goes_by_its_tensors_and_an_unknown_one_equals_no_other(qwen):
    def identities(model):
        results = simple_evaluate(model, tasks=["fv_sample_mc", "fv_sample_closed_mc"], task_manager=manager(), limit=1)
        first, second = (config["metadata"]["provenance"]["model"] for config in results["configs"].values())
        assert first == second
        return first

    model, unknown = HFLM(str(qwen), device="cpu"), Scripted(lambda _: None)
    assert (before := identities(model)) == identities(HFLM(str(qwen), device="cpu", batch_size=2))
    model.model.model.norm.weight.data *= -1
    assert identities(model) != before
    assert identities(unknown) != identities(unknown)


def test_a_small_window_is_found_without_max_length(qwen, tmp_path):
    def with_window(size):
        model = shutil.copytree(qwen, tmp_path / str(size))
        config = json.loads((model / "config.json").read_text()) | {"max_position_embeddings": size}
        (model / "config.json").write_text(json.dumps(config))
        return f"pretrained={model}"

    hf(tmp_path / "run", with_window(1024))
    assert fv.load_run(tmp_path / "run").evaluations[0].provenance.budget == 959
    with pytest.raises(FvError, match=r"window \(max_length=512\) leaves 64 tokens"):
        hf(tmp_path / "run", with_window(512), "fv_sample")
    with pytest.raises(FvError, match=r"a prompt takes \d+ of this model's tokens, and its window of 900"):
        hf(tmp_path / "run", with_window(900), system_instruction="Think hard. " * 400)


def test_weights_that_are_not_numbers_stop_a_generating_run(qwen, tmp_path):
    train_again(model := shutil.copytree(qwen, tmp_path / "broken"), float("nan"))
    with pytest.raises(FvError, match=r"norm\.weight holds values that are not numbers"):
        hf(tmp_path / "run", f"pretrained={model}", "fv_sample")


def test_likelihoods_stay_when_the_run_stops_after_the_last_one(qwen, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(VerificationTask, "process_results", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            hf(tmp_path / "run", f"pretrained={qwen}")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(HFLM, "_model_call")
        resumed = hf(tmp_path / "run", f"pretrained={qwen}", metadata={"fv_resume": True})
    assert resumed == hf(tmp_path / "fresh", f"pretrained={qwen}")


def test_another_task_in_the_command_keeps_its_answers_and_its_cache(tmp_path):
    rows = Dataset.from_list([{"question": "Two and two?", "answer": "4"}])
    config = {"task": "sums", "custom_dataset": lambda **_: {"test": rows}, "test_split": "test"}
    config |= {"doc_to_text": "question", "doc_to_target": "answer", "generation_kwargs": {"until": ["."]}}

    def run(*ours):
        model = Scripted(lambda request: "4" if request.task_name == "sums" else "Verdict: REFUTES")
        tasks = [*ours, ConfigurableTask(config=config)]
        results = simple_evaluate(model, tasks=tasks, task_manager=manager(), limit=1, use_cache=str(tmp_path / "c"))
        return results["results"]["sums"], results["samples"]["sums"], [each.task_name for each in model.requests]

    alone, mixed = run(), run("fv_sample")
    assert (alone[:2], alone[2], mixed[2]) == (mixed[:2], ["sums"], ["fv_sample"])


def test_a_model_is_found_under_any_call_of_the_evaluator_and_never_guessed(qwen, monkeypatch, caplog):
    model, stock = HFLM(str(qwen), device="cpu"), evaluator.evaluate

    def identity(results):
        return results["configs"]["fv_sample_mc"]["metadata"]["provenance"]["model"]

    def simply():
        return simple_evaluate(model, tasks=["fv_sample_mc"], task_manager=manager(), limit=1)

    bare = identity(stock(lm=model, task_dict=manager().load("fv_sample_mc"), limit=1))
    monkeypatch.setattr(evaluator, "evaluate", lambda **arguments: stock(**arguments))
    assert bare == identity(simply()) and "tensors" in bare["settings"]
    (task := load_task("fv_sample_mc")).build_all_requests(limit=1)
    assert task.config.metadata["provenance"]["model"]["instance"] and "cannot see the model" in caplog.text
    monkeypatch.setattr(evaluator, "evaluate", lambda **_: task.build_all_requests(limit=1))
    with pytest.raises(FvError, match="This version of lm-eval"):
        simply()
