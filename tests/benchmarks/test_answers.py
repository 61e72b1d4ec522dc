"""The benchmarks where a claim is a whole answer."""

from collections import Counter

import pytest
from sklearn.metrics import precision_recall_fscore_support

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import THREE_VERDICTS, Prediction
from fv_harness.scoring.metrics import score, score_groups
from tests.support.files import write_jsonl

S, R, N = THREE_VERDICTS
RAGTRUTH = BENCHMARKS["ragtruth"]


def test_ragtruth_scores_its_known_baselines(real_data):
    claims, metrics = RAGTRUTH.load_split().claims, RAGTRUTH.metrics()
    everything = score_groups(metrics, claims, [Prediction(R)] * len(claims))
    assert [round(100 * everything[f"f1[{task}]"], 1) for task in ("QA", "Data2txt")] == [30.2, 78.3]
    assert score(metrics, claims, [Prediction(claim.shortcut) for claim in claims])["f1"] == pytest.approx(
        0.63, abs=0.002
    )
    assert max(Counter(claim.cluster for claim in claims).values()) == 6
    verdicts = [THREE_VERDICTS[len(claim.text) % 3] for claim in claims]
    flags = [claim.label != S for claim in claims], [verdict != S for verdict in verdicts]
    ours = score(metrics, claims, list(map(Prediction, verdicts)))
    expected = precision_recall_fscore_support(*flags, average="binary")[:3]
    assert (ours["precision"], ours["recall"], ours["f1"]) == pytest.approx(expected)
    assert score(metrics, claims, [Prediction(None)] * len(claims))["f1"] == 0


def test_ragtruth_shows_the_answer_question_and_source_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("FV_DATA_DIR", str(tmp_path))
    info = {"question": "Who?", "passages": "passage 1:Jo did. Once.\n\npassage 2:Al did not.\n\n"}
    source = {"source_id": "9", "task_type": "QA", "source_info": info, "prompt": "SECRET", "source": "SECRET"}
    span = {"start": 1, "end": 3, "label_type": "Evident Conflict", "meta": "SECRET"}
    row = {"source_id": "9", "model": "SECRET", "response": " Al.\n\nYes.", "quality": "good"}
    rows = [row | {"id": "1", "labels": [span], "split": "test"}, row | {"id": "2", "labels": [], "split": "train"}]
    write_jsonl(tmp_path / "ragtruth" / "source_info.jsonl", [source])
    write_jsonl(tmp_path / "ragtruth" / "response.jsonl", rows)
    split = RAGTRUTH.load_split()
    (claim,) = split.claims
    evidence = documents(claim, RAGTRUTH.document_reader(split))
    assert (claim.text, claim.question, claim.label, claim.is_answer) == (" Al.\n\nYes.", "Who?", N, True)
    assert [(each.title, each.text) for each in evidence] == [("", "Jo did."), ("", "Once."), ("", "Al did not.")]
    assert "SECRET" not in repr((claim, evidence))
    assert RAGTRUTH.annotations(split) == {"1": (((1, 3, "Evident Conflict"),), "good")}
    assert [claim.label for claim in RAGTRUTH.load_split("train").claims] == [S]


def test_faithbench_gives_its_known_counts(real_data, caplog):
    split = BENCHMARKS["faithbench"].load_split()
    assert split.source.origin == "official"
    assert Counter(claim.label for claim in split.claims) == {S: 238, N: 562}
    assert len({claim.cluster for claim in split.claims}) == 80
    assert not caplog.text
