import inspect
import json
import shutil

import pytest
import torch
from peft import PeftModel
from peft.tuners.lora import Linear
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from fv_harness.methods.tfv_rl.model.verifier import TfvRlQwen3
from fv_harness.methods.tfv_rl.train.export import export
from fv_harness.models.training_record import find_record
from tests.support.articles import article
from tests.support.files import fv, read_jsonl
from tests.support.processes import BIN, run

CLAIM, EVIDENCE = article()["claim"], article()["paragraphs"][:3]
VERIFY = """
import json, sys
from transformers import AutoModel
claim, evidence = json.loads(sys.argv[1])
models = [AutoModel.from_pretrained(name, trust_remote_code=True) for name in sys.argv[2:]]
print(json.dumps([model.verify(claim, evidence) for model in models]))
"""


@pytest.fixture(scope="module")
def model(trained):
    return AutoModel.from_pretrained(trained.model, trust_remote_code=True)


@torch.no_grad()
def test_the_logits_are_those_of_the_base_with_its_adapter(trained, model):
    prompt = read_jsonl(trained.output / "examples.jsonl")[0]["prompt"]
    ids = AutoTokenizer.from_pretrained(trained.model)(prompt, return_tensors="pt").input_ids
    base = AutoModelForCausalLM.from_pretrained(trained.config().model)
    untrained = base(ids).logits
    adapted = PeftModel.from_pretrained(base, trained.model / "adapter")(ids).logits
    assert (adapted - untrained).abs().max() > 0.1
    for exported in (AutoModelForCausalLM.from_pretrained(trained.model), model):
        torch.testing.assert_close(exported(ids).logits, adapted, atol=1e-4, rtol=0)


@torch.no_grad()
def test_merging_widens_one_layer_at_a_time_and_float16_keeps_a_small_adapter(trained, tmp_path, monkeypatch):
    base, config = AutoModelForCausalLM.from_pretrained(trained.config().model, dtype="bfloat16"), trained.config()
    shutil.copytree(config.model, tmp_path / "base")
    base.save_pretrained(tmp_path / "base")
    expected = PeftModel.from_pretrained(base.float(), trained.model / "adapter").merge_and_unload().state_dict()
    layers, wide, merge = [], [], Linear.merge

    def watched(layer, **options):
        layers.append(layer)
        wide.append(sum(each.base_layer.weight.dtype == torch.float32 for each in layers))
        merge(layer, **options)

    monkeypatch.setattr(Linear, "merge", watched)
    errors = {}
    for dtype in ("bfloat16", "float16"):
        changed = trained.config(f"model={tmp_path / 'base'}", f"export_dtype={dtype}")
        errors[dtype] = export(changed, trained.model / "adapter", tmp_path / dtype, CLAIM)["merge_logit_error"]
    saved = AutoModelForCausalLM.from_pretrained(tmp_path / "float16")
    assert (saved.dtype, set(wide)) == (torch.float16, {1})
    assert all(torch.equal(value, expected[name].half()) for name, value in saved.state_dict().items())
    assert errors["float16"] < errors["bfloat16"] / 3


def test_verify_works_without_our_package_by_folder_and_by_hub_id(trained, model, bare_python, hub, tmp_path):
    hub.add("org/tfv-rl", trained.model)
    given = json.dumps([CLAIM, EVIDENCE])
    output = run(bare_python, "-c", VERIFY, given, trained.model, "org/tfv-rl", cwd=tmp_path, env=hub.env).stdout
    by_folder, by_id = json.loads(output)
    assert by_folder == by_id == model.verify(CLAIM, EVIDENCE)
    assert f"Verdict: {by_id['verdict']}" in by_id["reasoning"]
    assert [(cited["line"], cited["text"]) for cited in by_id["evidence"]] == [(0, EVIDENCE[0]), (2, EVIDENCE[2])]


def test_stock_lm_eval_loads_the_checkpoint_by_its_name_alone(trained, real_data, tmp_path):
    model = ("--model", "hf", "--model_args", f"pretrained={trained.model}")
    run(BIN / "lm_eval", "--tasks", "fever_fv,hover_4hop", *model, "--limit", 2, "--output_path", tmp_path)
    results = json.loads(next(tmp_path.rglob("results_*.json")).read_text())["results"]
    assert "fever_score,none" in results["fever_fv"]
    assert "hover_score,none" in results["hover_4hop"]


def test_fv_verify_takes_the_checkpoint(trained, model, capsys):
    given = [part for sentence in EVIDENCE for part in ("--evidence", sentence)]
    result = json.loads(fv(capsys, "verify", CLAIM, "--model", trained.model, *given, "--json"))
    assert result["verdict"] is not None
    assert result == model.verify(CLAIM, EVIDENCE)


def test_an_answer_to_another_claim_is_no_verdict(model, monkeypatch):
    text = "Claim: Oaks bear cones.\nAnswer:\n1. No. [REFUTES]\nVerdict: REFUTES"
    monkeypatch.setattr(
        inspect.getmodule(inspect.getmodule(type(model)).verify_by_prompt),
        "_answer",
        lambda *call: [text] * len(call[2]),
    )
    assert [result["verdict"] for result in model.verify([CLAIM, "Oaks bear cones."], batch_size=1)] == [
        None,
        "REFUTES",
    ]


def test_a_batch_gets_the_answers_that_its_claims_get_alone(model):
    other = article("Dunmere", "libraries", "true")
    claims, evidence = [CLAIM, other["claim"]], [EVIDENCE, other["paragraphs"][:1]]
    assert model.verify(claims, evidence) == list(map(model.verify, claims, evidence))


def test_an_answer_that_is_cut_off_has_no_verdict(model):
    assert model.verify(CLAIM, max_new_tokens=3)["verdict"] is None


def test_verify_says_when_evidence_or_answer_does_not_fit(model):
    with pytest.warns(UserWarning, match="1 sentences were cut"):
        model.verify(CLAIM, ["parks " * 800], budget=600, max_new_tokens=1)
    with pytest.raises(ValueError, match="exceed the model's window"):
        model.verify(CLAIM, max_new_tokens=10_000)


def contents(folder):
    kept = [path for pattern in ("*.py", "training.json", "adapter/*") for path in folder.glob(pattern)]
    config = json.loads((folder / "config.json").read_text())
    return {path.relative_to(folder): path.read_bytes() for path in kept}, config["architectures"], config["auto_map"]


@pytest.mark.parametrize("kind", [AutoModel, AutoModelForCausalLM, TfvRlQwen3])
def test_a_checkpoint_that_is_saved_again_keeps_its_code_adapter_and_record(trained, model, tmp_path, kind):
    source = shutil.copytree(trained.model, tmp_path / "source")
    loaded = kind.from_pretrained(source, trust_remote_code=True)
    shutil.rmtree(source / "adapter")
    loaded.save_pretrained(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(trained.model)
    assert AutoModel.from_pretrained(tmp_path / "again", trust_remote_code=True).verify(CLAIM) == model.verify(CLAIM)


def test_the_checkpoint_names_its_training_and_no_path(trained, tmp_path_factory):
    training = json.loads((trained.model / "training.json").read_text())
    assert (training["format"], training["method"], training["base_models"]) == (2, "tfv_rl", ["tiny-qwen3"])
    (data,) = find_record(str(trained.model)).data
    assert (data.name, data.split, data.records, data.standing) == ("PolitiFact articles", "train", 9, "own")
    examples = read_jsonl(trained.output / "examples.jsonl")
    assert all((row["claim"] in data.claims) == (row["split"] == "train") for row in examples)
    assert training["teacher"].startswith("local (")
    files = [path for path in trained.model.rglob("*") if path.is_file()]
    assert not [path for path in files if str(tmp_path_factory.getbasetemp()).encode() in path.read_bytes()]
    assert [path.parent.name for path in files if path.name == "adapter_config.json"] == ["adapter"]
