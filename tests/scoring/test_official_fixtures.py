"""Real system outputs must get the official scorers' results by every route."""

import io
import json
import shutil
import tarfile

import evaluate as hub_evaluate
import pytest

from fv_harness._util.resources import shipped
from fv_harness.benchmarks import BENCHMARKS
from tests.support.files import fv, read_jsonl, write_fever
from tests.support.processes import run
from tests.support.scripted import evaluate, scores, verifying

FEVER = {
    "fever_score": 0.32573257325732574,
    "acc": 0.5208520852085209,
    "evidence_precision": 0.1043804380438068,
    "evidence_recall": 0.44224422442244227,
    "evidence_f1": 0.1688970477815144,
}
SCIFACT = [
    ("predictions_small.jsonl", "gold_small.jsonl", "expected_metrics_small.json"),
    ("scikgat_dev_predictions.jsonl", None, "scikgat_dev_expected.json"),
]


def assert_matches(result, expected):
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-12, rel=0)


def replay(name, predictions):
    """A verifier that searches for itself, and knows a claim by its text."""
    benchmark = BENCHMARKS[name]
    claims = benchmark.load_split().claims
    results = {
        claim.text: {
            "verdict": each.verdict,
            "evidence": [ref._asdict() for ref in each.evidence],
            "page_verdicts": dict(each.page_verdicts),
        }
        for claim, each in zip(claims, benchmark.read_predictions(predictions, claims), strict=True)
    }
    assert len(results) == len(claims)
    return verifying(lambda claim, _: results[claim], searches=True)


def test_fever_through_fv_score(real_data, capsys):
    folder = real_data / "scorers" / "fever"
    output = fv(capsys, "score", "fever", folder / "predictions.jsonl", "--gold", folder / "gold.jsonl", "--json")
    assert_matches(json.loads(output), FEVER)


@pytest.mark.parametrize(("predictions", "gold", "expected"), SCIFACT)
def test_scifact_through_fv_score(real_data, capsys, predictions, gold, expected):
    folder = real_data / "scorers" / "scifact"
    output = fv(
        capsys, "score", "scifact", folder / predictions, "--json", *(["--gold", folder / gold] if gold else [])
    )
    assert_matches(json.loads(output), json.loads((folder / expected).read_text()))


def test_fever_through_the_task(real_data, data_dir):
    folder = real_data / "scorers" / "fever"
    claims = [row | {"claim": f"{row['id']}: {row['claim']}"} for row in read_jsonl(folder / "gold.jsonl")]
    write_fever(data_dir, claims, {"Page": "0\tText."})
    results = evaluate("fever_fv_open", replay("fever", folder / "predictions.jsonl"), log_samples=False)
    assert_matches(scores(results, "fever_fv_open"), FEVER)


@pytest.mark.parametrize(("predictions", "gold", "expected"), SCIFACT)
def test_scifact_through_the_task(real_data, data_dir, predictions, gold, expected):
    folder = real_data / "scorers" / "scifact"
    (data_dir / "scifact").mkdir()
    with (
        tarfile.open(real_data / "scifact" / "data.tar.gz") as official,
        tarfile.open(data_dir / "scifact" / "data.tar.gz", "w:gz", compresslevel=1) as archive,
    ):
        for member in official:
            content = official.extractfile(member).read()
            if gold and member.name.endswith("claims_dev.jsonl"):
                content = (folder / gold).read_bytes()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    result = scores(evaluate("scifact_fv", replay("scifact", folder / predictions)), "scifact_fv")
    f1 = {key: value for key, value in json.loads((folder / expected).read_text()).items() if key.endswith("_f1")}
    assert len(f1) == 4
    assert_matches(result, f1)


@pytest.fixture(scope="module")
def metric(tmp_path_factory):
    return hub_evaluate.load(str(shipped("hub_cards") / "fever_score"), cache_dir=tmp_path_factory.mktemp("metric"))


def test_fevers_own_records_through_evaluate_apart_joined_and_one_by_one(real_data, metric):
    folder = real_data / "scorers" / "fever"
    predictions, gold = read_jsonl(folder / "predictions.jsonl"), read_jsonl(folder / "gold.jsonl")
    assert_matches(metric.compute(predictions=predictions, references=gold), FEVER)
    # These hold `label` and `evidence` too, which are the gold and must not be taken for the prediction.
    joined = [ours | theirs for ours, theirs in zip(predictions, gold, strict=True)]
    assert_matches(metric.compute(predictions=joined), FEVER)
    for ours, theirs in zip(joined[:40], gold, strict=False):
        metric.add(prediction=ours, reference=theirs)
    assert metric.compute() == metric.compute(predictions=predictions[:40], references=gold[:40])


CITING = {"id": 1, "predicted_label": "supports", "predicted_evidence": [["1984", 0]]}
GOLD = {"id": 1, "label": "SUPPORTS", "evidence": [[[7, 8, "1984", 0]]]}


def test_a_gold_set_of_nulls_is_never_found(metric):
    assert metric.compute(predictions=[CITING], references=[GOLD])["fever_score"] == 1
    scores = metric.compute(predictions=[CITING], references=[GOLD | {"evidence": [[[7, None, None, None]]]}])
    assert (scores["acc"], scores["fever_score"], scores["evidence_recall"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ([CITING], [GOLD | {"id": 2}], "Prediction 1 stands beside reference 2"),
        ([CITING], [GOLD, GOLD], "1 predictions for 2 references"),
        ([CITING], None, "needs label and evidence"),
        ([{"label": "SUPPORTS", "evidence": []}], None, "needs label and evidence"),
        ([GOLD | {"predicted_label": "SUPPORTS"}], [GOLD], "needs predicted_label and predicted_evidence"),
        ([GOLD], [GOLD], "Cite as"),
        ([CITING | {"predicted_evidence": [["1984", "0"]]}], [GOLD], "line as a whole number"),
        ([CITING], [GOLD | {"evidence": GOLD["evidence"][0]}], "A gold set is a list"),
    ],
)
def test_the_metric_refuses_records_that_it_would_misread(metric, predictions, references, message):
    with pytest.raises(ValueError, match=message):
        metric.compute(predictions=predictions, references=references)


METRIC_USER = """
import evaluate, json, sys
inputs = json.load(open("inputs.json"))
print(json.dumps([evaluate.load(source).compute(**inputs) for source in sys.argv[1:]]))
"""


def test_fever_through_evaluate_by_folder_and_hub_id_without_our_package(real_data, bare_python, hub, tmp_path):
    def sentences(pairs):
        return [{"page": page, "line": line} for *_, page, line in pairs]

    folder = real_data / "scorers" / "fever"
    predictions, gold = read_jsonl(folder / "predictions.jsonl"), read_jsonl(folder / "gold.jsonl")
    inputs = {
        "predictions": [
            {"label": p["predicted_label"], "evidence": sentences(p["predicted_evidence"])} for p in predictions
        ],
        "references": [{"label": g["label"], "evidence": list(map(sentences, g["evidence"]))} for g in gold],
    }
    (tmp_path / "inputs.json").write_text(json.dumps(inputs))
    metric = shipped("hub_cards") / "fever_score"
    hub.add("org/fever_score", shutil.copytree(metric, tmp_path / "space"), "spaces")
    output = run(bare_python, "-c", METRIC_USER, metric, "org/fever_score", cwd=tmp_path, env=hub.env).stdout
    by_folder, by_id = json.loads(output)
    assert_matches(by_folder, FEVER)
    assert_matches(by_id, FEVER)
