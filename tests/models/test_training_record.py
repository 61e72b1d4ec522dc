import json

import pytest

from fv_harness.errors import FvError
from fv_harness.models.training_record import ClaimHashes, TrainingData, TrainingRecord, find_record, read_record

FIRST_FORMAT = {
    "format": 1,
    "method": "mrr_fv",
    "base_models": ["bart"],
    "data": [{"name": "fever", "split": "train", "records": 2, "standing": "official"}],
    "teacher": None,
    "config": {},
}


def record_of(*claims):
    data = TrainingData(
        name="custom", split="a.csv", records=len(claims), standing="own", claims=ClaimHashes.of(claims)
    )
    return TrainingRecord(method="verifier", base_models=["nli"], data=[data])


def test_saved_hashes_know_a_claim_however_it_is_typed_and_hold_no_text(tmp_path):
    record_of("Owls hunt at night.", "Oaks bear “cones”.").save(tmp_path)
    (data,) = find_record(str(tmp_path)).data
    assert 'oaks  bear "cones"' in data.claims and "OWLS HUNT AT NIGHT" in data.claims
    assert "Owls hunt by day." not in data.claims
    assert "Owls" not in (tmp_path / "training.json").read_text()


def test_the_hashes_format_stays_as_it_is():
    assert ClaimHashes.of(["A b c!", "abc"]).model_dump() == {"version": 1, "packed": "ungWv48Bz+o="}


def test_the_first_format_is_upgraded_and_has_no_hashes(tmp_path):
    (tmp_path / "training.json").write_text(json.dumps(FIRST_FORMAT))
    record = read_record(tmp_path / "training.json")
    assert (record.format, record.retrieval_version, record.data[0].claims) == (2, 1, None)


@pytest.mark.parametrize(("change", "message"), [({"format": 3}, "later release"), ({"data": 1}, "not as training")])
def test_a_record_that_cannot_be_read_says_why(tmp_path, caplog, change, message):
    (tmp_path / "training.json").write_text(json.dumps(FIRST_FORMAT | change))
    with pytest.raises(FvError, match=message):
        read_record(tmp_path / "training.json")
    assert find_record(str(tmp_path)) is None and message in caplog.text


def test_a_tuned_verifiers_classifier_has_the_verifiers_record(tmp_path):
    record_of("Owls hunt at night.").save(tmp_path)
    for name in ("classifier", "another_model"):
        (tmp_path / name).mkdir()
    assert find_record(str(tmp_path / "classifier")).method == "verifier"
    assert find_record(str(tmp_path / "another_model")) is None
