import json
import shutil
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
import torch
import yaml
from safetensors.torch import load_file
from transformers import TrainingArguments

from fv_harness.cli import main
from fv_harness.errors import FvError
from fv_harness.methods import plan_recipe, shipped_recipes
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.config import TrainingConfig
from fv_harness.methods.mrr_fv.trainer import MrrFvTrainer
from fv_harness.models.training_record import find_record
from fv_harness.retrieval.search import RETRIEVAL_VERSION
from fv_harness.training.recipe import load_config
from tests.support.files import fv, fv_error, read_jsonl
from tests.support.openai_server import OUT_OF_QUOTA, Reply, material, openai_server
from tests.support.processes import ROOT, run, two_processes
from tests.support.tiny_mrr_fv import CLAIMS, SETTINGS, save_tiny_parts

SCRIPT = ROOT / "scripts" / "train_mrr_fv.py"


def teach(request):
    """Writes three queries, and scores them in falling order."""
    given = material(request)
    if "queries" in given:
        return Reply({"scores": [0.9, 0.5, 0.1][: len(given["queries"])]})
    return Reply(
        {
            "queries": [
                " ".join(text.split()[-1] for text in [given["claim"], *given["found"]]),
                given["claim"][:12],
                "winter",
            ]
        }
    )


@pytest.fixture(scope="module")
def config_file(tmp_path_factory, corpus, claims_file):
    """All three stages, with dropout and sampled negatives, so that a lost random state would show."""
    folder = tmp_path_factory.mktemp("training")
    with openai_server(answer=teach) as server:
        values = {
            "data": {"fever": {"claims": str(claims_file), "corpus": str(corpus.path)}},
            "base": vars(save_tiny_parts(folder, dropout=0.1)),
            "model": SETTINGS,
            "teacher": {"endpoint": {"base_url": server.base_url, "model": "scripted"}},
            "arguments": {
                "use_cpu": True,
                "disable_tqdm": True,
                "per_device_train_batch_size": 2,
                "learning_rate": 1e-3,
                "max_steps": 4,
                "save_steps": 2,
                "logging_steps": 2,
            },
            "compressor": {"queries": 3},
            "retriever": {},
            "joint": {"negatives": 2, "arguments": {"max_steps": 8, "gradient_accumulation_steps": 2}},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(values))
        yield folder / "config.yaml"


def trained(config_file, folder, *overrides, overwrite=False):
    return plan_recipe(config_file, [f"output_dir={folder}", *overrides]).execute(overwrite=overwrite)


def without_dropout(parts):
    return [f"base.{part}={name}" for part, name in vars(parts).items()]


def weights(folder, prefix=""):
    return {name: value for name, value in load_file(folder / "model.safetensors").items() if name.startswith(prefix)}


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def history(folder):
    (report,) = folder.parent.rglob(f"reports/{folder.name}.json")
    return json.loads(report.read_text())["log"]


def queries(folder):
    return read_jsonl(folder / "journals" / "queries.jsonl")


@pytest.fixture(scope="module")
def unbroken(config_file, tmp_path_factory):
    return trained(config_file, tmp_path_factory.mktemp("unbroken"))


def test_a_tiny_model_overfits_multi_hop_claims_evidence_and_verdict(config_file, parts, corpus, tmp_path):
    folder = trained(
        config_file,
        tmp_path,
        *without_dropout(parts),
        "model.bm25_candidates=0",
        "model.query_tokens=16",
        "model.beams=10",
        "arguments={use_cpu: true, per_device_train_batch_size: 8, learning_rate: 5.0e-3, max_steps: 40}",
        "retriever=null",
        "joint={negatives: 10, head_learning_rate: 5.0e-3, arguments: {max_steps: 70, learning_rate: 3.0e-3}}",
    )
    results = load_model(str(folder)).verify([text for text, _, _ in CLAIMS], corpus=corpus.path)
    for (_, label, gold), result in zip(CLAIMS, results, strict=True):
        assert result["verdict"] == label
        assert not gold or {(each["page"], each["line"]) for each in result["evidence"]} == set(gold)


def test_each_stage_trains_its_own_parts_and_logs_its_losses(unbroken):
    models = [unbroken.parent / "compressor" / "model", unbroken.parent / "retriever" / "model", unbroken]
    kept = {
        part: [same(weights(models[n], part), weights(models[n + 1], part)) for n in (0, 1)]
        for part in ("compressor", "retriever", "reasoner")
    }
    assert kept == {"compressor": [True, True], "retriever": [False, False], "reasoner": [True, False]}
    assert {"loss", "distillation", "alignment"} <= set(history(unbroken.parent / "compressor")[0])
    assert {"loss", "verdict", "ranking", "likelihood"} <= set(history(unbroken.parent / "joint")[0])


def test_the_record_names_the_data_and_the_teacher_but_no_path_or_address(unbroken, tmp_path_factory):
    text = (unbroken / "training.json").read_text()
    record = json.loads(text)
    (data,) = find_record(str(unbroken)).data
    assert (data.name, data.split, data.records, data.standing) == ("fever", "claims.jsonl", 5, "own")
    assert all(claim in data.claims for claim, _, _ in CLAIMS)
    assert (record["format"], record["method"], record["base_models"]) == (2, "mrr_fv", ["bart", "nli"])
    assert "scripted" in record["teacher"]
    for private in (str(tmp_path_factory.getbasetemp()), "127.0.0.1"):
        assert private not in text + (unbroken / "config.json").read_text()


def test_a_model_knows_the_retrieval_version_that_it_was_trained_with(unbroken, monkeypatch, caplog):
    assert load_model(str(unbroken)).training_record["retrieval_version"] == RETRIEVAL_VERSION
    assert "retrieval version" not in caplog.text
    monkeypatch.setattr("fv_harness.retrieval.chain.model.RETRIEVAL_VERSION", 99)
    load_model(str(unbroken))
    assert f"retrieval version {RETRIEVAL_VERSION}, and gets those of version 99" in caplog.text


def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(config_file, unbroken, tmp_path, monkeypatch):
    with subprocess.Popen([sys.executable, SCRIPT, config_file, f"output_dir={tmp_path}"]) as process:
        while not ((tmp_path / "retriever/model").exists() and any(tmp_path.glob("checkpoints/*/*/checkpoint-6"))):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    batches = interrupt_at(monkeypatch)
    assert same(weights(trained(config_file, tmp_path)), weights(unbroken))
    assert 0 < len(batches) < 12


def interrupt_at(monkeypatch, *numbers):
    """Presses Ctrl-C at these batches, counted from 1. Returns a list that grows with each batch."""
    batches, step = [], MrrFvTrainer.training_step

    def counting(*arguments, **options):
        batches.append(None)
        if len(batches) in numbers:
            raise KeyboardInterrupt
        return step(*arguments, **options)

    monkeypatch.setattr(MrrFvTrainer, "training_step", counting)
    return batches


def test_a_run_interrupted_in_each_stage_repeats_only_what_it_had_not_saved(
    config_file, unbroken, tmp_path, monkeypatch
):
    batches = interrupt_at(monkeypatch, 4, 7, 15)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            trained(config_file, tmp_path)
    (checkpoints,) = tmp_path.glob("checkpoints/*/processes-1")
    (checkpoints / "checkpoint-4").mkdir()  # As if cut off while it was being written.
    assert same(weights(trained(config_file, tmp_path)), weights(unbroken))
    assert len(batches) == 4 + 4 + 12 + 2 + 1 + 1


def test_two_processes_train_as_one_does_with_twice_the_batch(config_file, parts, tmp_path):
    shared = [*without_dropout(parts), "arguments.max_steps=2", "arguments.optim=sgd", "joint.arguments.max_steps=2"]
    alone = trained(config_file, tmp_path / "one", *shared, "joint=null", "retriever=null")
    halves = ["arguments.per_device_train_batch_size=1", f"output_dir={tmp_path / 'two'}"]
    run(*two_processes(), SCRIPT, config_file, *shared, *halves)
    together, start = weights(tmp_path / "two" / "model"), weights(tmp_path / "two" / "compressor" / "model")
    for name, value in weights(alone, "compressor").items():
        torch.testing.assert_close(together[name], value, atol=1e-6, rtol=0)
    for part in ("retriever", "reasoner"):
        assert any(not torch.equal(together[name], start[name]) for name in start if name.startswith(part))


def test_held_out_claims_are_evaluated_and_not_trained_on(config_file, tmp_path):
    folder = trained(config_file, tmp_path, "data.fever.held_out=2", "joint.arguments={max_steps: 1, bf16: true}")
    assert json.loads((folder / "training.json").read_text())["data"][0]["records"] == 3
    assert {"eval_loss", "eval_verdict", "eval_ranking"} <= set(history(tmp_path / "joint")[-1])


def test_the_local_teacher_pre_trains_the_compressor(config_file, parts, tmp_path):
    teacher = f"teacher={{embedder: {parts.dense_retriever}, nli: {parts.reasoner}}}"
    trained(config_file, tmp_path, teacher, "joint=null", "retriever=null")
    assert history(tmp_path / "compressor")[0]["distillation"] > 0
    assert queries(tmp_path)[0]["result"]["model_labelled_by"].startswith("local")


def test_a_run_goes_on_from_a_saved_model_with_an_ablation(config_file, unbroken, tmp_path, caplog):
    changes = [f"start_from={unbroken}", "model.use_compressor=false", "retriever=null", "joint.arguments.max_steps=1"]
    model = load_model(str(trained(config_file, tmp_path, *changes, "joint.limit=2")))
    assert model.compressor is None
    assert ": use_compressor=False." in caplog.text
    assert [each["records"] for each in model.training_record["data"]] == [5, 2]
    assert all(claim in find_record(str(tmp_path / "model")).data[0].claims for claim, _, _ in CLAIMS)
    with pytest.raises(FvError, match="start_from was"):
        trained(config_file, tmp_path, *changes, "joint.limit=2", f"start_from={unbroken.parent}/retriever/model")
    assert model.training_record["base_models"] == ["bart", "nli"]


@pytest.mark.parametrize(
    ("switch", "replaced", "kept"),
    [
        ("pretrain_compressor=false", "compressor", "retriever"),
        ("generative_retriever=false model.pool=bm25", "retriever", "compressor"),
    ],
)
def test_an_ablation_that_replaces_a_part_keeps_the_others(config_file, unbroken, tmp_path, switch, replaced, kept):
    changes = [*f"model.{switch}".split(), "compressor=null", "retriever=null", "joint=null"]
    folder = trained(config_file, tmp_path / "ablated", f"start_from={unbroken}", *changes)
    untrained = trained(config_file, tmp_path / "untrained", *changes)
    assert same(weights(folder, replaced), weights(untrained, replaced))
    assert all(same(weights(folder, part), weights(unbroken, part)) for part in (kept, "reasoner"))
    assert load_model(str(folder)).verify(CLAIMS[0][0], ["Tarvik is a town."])["chain"]


def test_a_run_notices_new_weights_in_its_start_but_not_that_they_are_gone(config_file, unbroken, tmp_path):
    start = shutil.copytree(unbroken, tmp_path / "start")
    changes = f"start_from={start}", "compressor=null", "retriever=null", "joint=null"
    folder = trained(config_file, tmp_path / "run", *changes)
    assert load_model(str(folder)).training_record["retrieval_version"] == RETRIEVAL_VERSION
    shutil.copy(unbroken.parent / "retriever" / "model" / "model.safetensors", start)
    with pytest.raises(FvError, match="start has changed"):
        trained(config_file, tmp_path / "run", *changes)
    shutil.rmtree(start)
    assert trained(config_file, tmp_path / "run", *changes) == folder


def test_a_stage_can_skip_the_claims_of_an_earlier_one(config_file, tmp_path):
    stages = "compressor=null", "retriever=null", "reading={limit: 2}", "joint={limit: 1, skip: 2}"
    folder = trained(config_file, tmp_path / "run", *stages)
    assert load_model(str(folder)).training_record["data"][0]["records"] == 3
    with pytest.raises(FvError, match="skip is 5, and its stage has only 5"):
        trained(config_file, tmp_path / "none", "joint.skip=5")


def test_without_dropout_a_run_equals_one_of_parts_that_have_none(config_file, parts, tmp_path):
    stages = "compressor=null", "joint=null"
    switched_off = trained(config_file, tmp_path / "off", *stages, "dropout=false")
    assert same(
        weights(switched_off), weights(trained(config_file, tmp_path / "none", *stages, *without_dropout(parts)))
    )


def test_the_warm_ups_train_the_ranking_and_the_reasoners_top_layers(config_file, unbroken, tmp_path):
    warm_ups = ["retriever={negatives: 2, factor_learning_rate: 0.1}", "reading={frozen_layers: 1}"]
    folder = trained(config_file, tmp_path, f"start_from={unbroken}", "compressor=null", "joint=null", *warm_ups)
    before, after = weights(unbroken), weights(folder)
    moved = {name: (after[name] - before[name]).abs().max() for name in before}
    assert moved["retriever.log_weights"] > 0.05 > moved["retriever.stop.weight"] > 0
    layers = [moved[f"reasoner.encoder.backbone.bert.encoder.layer.{n}.output.dense.weight"] for n in (0, 1)]
    assert layers[0] == 0 < layers[1]


def test_the_reasoner_stage_moves_only_the_layers_above_the_frozen_ones_and_the_heads(config_file, unbroken, tmp_path):
    stages = "compressor=null", "retriever=null", "joint=null", "reasoner={frozen_layers: 1}"
    before, after = weights(unbroken), weights(trained(config_file, tmp_path, f"start_from={unbroken}", *stages))
    moved = " ".join(name for name in before if not torch.equal(before[name], after[name]))
    assert all(part in moved for part in ("layer.1.", "classifier", "reasoner.fusion", "reasoner.graph"))
    assert not any(part in moved for part in ("layer.0.", "embeddings", "memory", "retriever."))


@pytest.mark.parametrize(
    ("switch", "stages"),
    [
        ("pretrain_compressor=false", ["retriever", "joint"]),
        ("multi_hop=false", ["retriever", "joint"]),
        ("generative_retriever=false model.pool=bm25", ["compressor", "joint"]),
    ],
)
def test_a_switch_leaves_out_the_stage_that_it_makes_idle(config_file, switch, stages):
    assert list(load_config(TrainingConfig, config_file, ["output_dir=x", *f"model.{switch}".split()]).stages) == stages


def test_a_finished_run_is_left_alone_and_refuses_another_config(config_file, unbroken):
    before = (unbroken / "model.safetensors").stat().st_mtime_ns
    assert trained(config_file, unbroken.parent) == unbroken
    assert trained(config_file, unbroken.parent, "arguments.bf16=auto") == unbroken
    with pytest.raises(FvError, match=r"model is finished.*seed was 0 and is 1.*--overwrite"):
        trained(config_file, unbroken.parent, "seed=1")
    assert (unbroken / "model.safetensors").stat().st_mtime_ns == before


def test_an_earlier_stages_model_may_be_deleted(config_file, unbroken, tmp_path, monkeypatch):
    folder, batches = shutil.copytree(unbroken.parent, tmp_path / "run"), interrupt_at(monkeypatch)
    shutil.rmtree(folder / "compressor" / "model")
    assert (trained(config_file, folder), batches) == (folder / "model", [])
    with pytest.raises(FvError, match=r"model is finished.*retriever.limit was null and is 2"):
        trained(config_file, folder, "retriever.limit=2")
    trained(config_file, folder, "retriever.limit=2", "joint=null", overwrite=True)
    assert len(batches) == 4 + 4
    with pytest.raises(FvError, match="/model is finished"):
        trained(config_file, folder, "retriever.limit=2")


def test_a_config_without_stages_saves_the_model_untrained(config_file, tmp_path):
    folder = trained(config_file, tmp_path, "compressor=null", "retriever=null", "joint=null")
    assert load_model(str(folder)).training_record["data"] == []


def test_a_run_and_a_model_from_before_a_setting_existed_still_open(config_file, unbroken, tmp_path, caplog):
    folder = shutil.copytree(unbroken.parent, tmp_path / "run")
    shutil.rmtree(folder / "model")
    for path in (folder / "retriever/reports/retriever.json", folder / "retriever/model/config.json"):
        stored = json.loads(path.read_text())
        del (stored.get("settings") or stored["basis"]["model"])["read_chains"]
        path.write_text(json.dumps(stored))
    assert same(weights(trained(config_file, folder)), weights(unbroken))
    trained(config_file, tmp_path / "next", f"start_from={folder}/retriever/model", "compressor=null", "joint=null")
    assert "replaces settings" not in caplog.text


def test_only_a_stage_that_has_saved_nothing_may_change(config_file, claims_file, tmp_path, monkeypatch):
    folder, smaller = tmp_path / "run", "joint.arguments={max_steps: 1, per_device_train_batch_size: 1}"
    interrupt_at(monkeypatch, 9)
    with pytest.raises(KeyboardInterrupt):
        trained(config_file, folder)
    (tmp_path / claims_file.name).write_text(claims_file.read_text().replace("painter", "potter"))
    for change in ("retriever.limit=2", "data.fever.limit=4", f"data.fever.claims={tmp_path / claims_file.name}"):
        with pytest.raises(FvError, match="retriever/model is finished"):
            trained(config_file, folder, change)
    record = json.loads((trained(config_file, folder, smaller) / "training.json").read_text())
    assert record["config"]["joint"]["arguments"]["per_device_train_batch_size"] == 1


def test_a_run_stopped_after_its_last_step_takes_no_further_one(config_file, tmp_path, monkeypatch):
    only = "compressor=null", "joint=null", "arguments.lr_scheduler_type=constant"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("fv_harness.methods.mrr_fv.pipeline._after_stage", Mock(side_effect=KeyboardInterrupt))
        trained(config_file, tmp_path / "stopped", *only)
    assert same(*(weights(trained(config_file, tmp_path / name, *only)) for name in ("stopped", "unbroken")))


def test_a_run_that_diverges_saves_no_model(config_file, tmp_path):
    with pytest.raises(FvError, match="has diverged"):
        trained(config_file, tmp_path, "compressor=null", "joint=null", "arguments.learning_rate=1.0e+30")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.candidate_score=clues", "cannot be trained.*chain/hover"),
        ("epochs=3", "unknown key epochs"),
        ("model.beam=3", "unknown key model.beam"),
        ("joint.arguments.learning_rat=1", "joint: arguments cannot set learning_rat"),
        ("arguments.lr_scheduler_type=steep", "training arguments cannot be used"),
        ("arguments.learning_rate=fast", "arguments.learning_rate is 'fast'"),
        ("arguments.max_steps=many", "arguments.max_steps is 'many'"),
        ("data.fever.held_out=5", "held_out is 5"),
        ("arguments.eval_strategy=epoch", "no claims are held out"),
        ("data.snopes={}", "data names fever, snopes"),
        ("base.retriever=./no/such/folder", "Cannot load the model"),
    ],
)
def test_a_mistake_in_the_config_is_named(config_file, tmp_path, override, message):
    with pytest.raises(FvError, match=message):
        trained(config_file, tmp_path, override)


def test_a_teacher_is_not_asked_again_once_training_has_begun(config_file, tmp_path, monkeypatch):
    interrupt_at(monkeypatch, 4)
    with openai_server(Reply("no JSON"), answer=teach) as server:
        endpoint = f"teacher.endpoint={{base_url: '{server.base_url}', model: flaky, attempts: 1}}"
        with pytest.raises(KeyboardInterrupt):
            trained(config_file, tmp_path, endpoint, "joint=null", "retriever=null")
        asked = len(server.requests)
        trained(config_file, tmp_path, endpoint, "joint=null", "retriever=null")
    assert len(server.requests) == asked
    assert len(queries(tmp_path)) == 6


@pytest.mark.parametrize(
    ("fault", "message"), [(OUT_OF_QUOTA, "out of quota"), (Reply("Busy.", status=429), "failed on 5 of 7 items")]
)
def test_a_teacher_that_stops_answering_stops_the_run_and_its_answers_are_kept(config_file, tmp_path, fault, message):
    # Seven requests for queries are answered, and two for their scores.
    with openai_server(answer=lambda request: teach(request) if len(server.requests) <= 9 else fault) as server:
        endpoint = f"{{base_url: '{server.base_url}', model: big, attempts: 1, concurrency: 1}}"
        changes = f"teacher={{endpoint: {endpoint}, cache: {tmp_path / 'cache'}}}", "joint=null", "retriever=null"
        with pytest.raises(FvError, match=message):
            trained(config_file, tmp_path, *changes)
        assert not list(tmp_path.rglob("*.safetensors"))
        server.answer, server.requests = teach, []
        trained(config_file, tmp_path, *changes)
    assert len(server.requests) == 5
    assert len(queries(tmp_path)) == 7


def test_a_dry_run_checks_what_the_stages_need_and_writes_nothing(config_file, tmp_path, capsys, monkeypatch):
    command = "train", config_file, "--dry-run", f"output_dir={tmp_path / 'run'}"
    lines = fv(capsys, *command).splitlines()
    assert lines[0] == "Data: 5 claims of fever, and 0 held out"
    stages = "compressor", "retriever", "joint"
    assert [line.split()[0] for line in lines[1:]] == [
        "Model:",
        "Teacher:",
        "Disk:",
        "Memory,",
        *stages,
        "Stages:",
        *stages,
    ]
    assert not (tmp_path / "run").exists()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=1000))
    assert main(list(map(str, command))) == 1
    assert "Make room" in capsys.readouterr().err


def test_the_command_runs_stages_apart_and_prints_the_models_folder(config_file, unbroken, tmp_path, capsys):
    command = "train", config_file, f"output_dir={tmp_path}"
    assert "Run the stage compressor first" in fv_error(capsys, *command, "--stage", "retriever")
    assert str(tmp_path) not in fv(capsys, *command, "--until", "retriever")
    assert fv(capsys, *command).splitlines()[-1] == str(tmp_path / "model")
    assert same(weights(tmp_path / "model"), weights(unbroken))


def test_fsdp_and_several_gpus_in_one_process_are_refused(config_file, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(FvError, match="cannot be sharded"):
        trained(config_file, tmp_path)
    monkeypatch.setattr(TrainingArguments, "n_gpu", 2)
    with pytest.raises(FvError, match="Several GPUs"):
        trained(config_file, tmp_path)


@pytest.mark.parametrize("name", [name for name in shipped_recipes() if name.startswith("mrr_fv/")])
def test_the_shipped_configs_load_and_train_on_train(name):
    config = load_config(TrainingConfig, shipped_recipes()[name])
    assert config.stages
    assert {data.split for data in config.data.values()} == {"train"}
