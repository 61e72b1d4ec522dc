import shutil

import pytest

from fv_harness.errors import FvError
from fv_harness.training.chains import DataConfig, load_data
from fv_harness.training.labelled_claims import LabelledClaims
from tests.support.files import fever_claim, fv, fv_error, write_fever, write_jsonl

TEXTS = ["Owls hunt.", "Owls sing.", "Owls fly."]


@pytest.fixture
def fever(data_dir):
    """The second training claim is in FEVER's dev split, and the third in HoVer's."""
    claims = [fever_claim(n, text, "SUPPORTS", [("Owl", 0)]) for n, text in enumerate(TEXTS)]
    write_fever(data_dir, claims, {"Owl": "0\tOwls hunt mice."}, split="train")
    write_jsonl(data_dir / "fever/paper_dev.jsonl", [fever_claim(9, "owls  SING")])
    hover = {"uid": "a", "claim": "“Owls fly”", "label": "SUPPORTED", "supporting_facts": [["Owl", 0]], "num_hops": 2}
    write_jsonl(data_dir / "hover/hover_dev_release_v1.1.json", [hover])


def test_the_claims_of_any_benchmarks_evaluation_split_are_left_out_and_counted(fever, caplog):
    data = load_data({"fever": DataConfig()}, 0)
    (entry,) = data.entries(data.train)
    assert (entry.records, entry.left_out, [text in entry.claims for text in TEXTS]) == (1, 2, [True, False, False])
    assert "FEVER train: left out 2 of 3 claims" in caplog.text
    assert data.summary().endswith("2 evaluation claims left out")


def test_they_are_left_out_of_a_users_table_too(fever, tmp_path):
    table = write_jsonl(tmp_path / "own.jsonl", [{"claim": text, "label": True, "evidence": "Yes."} for text in TEXTS])
    assert [claim.text for claim in LabelledClaims("custom", file=table).claims] == TEXTS[:1]


def test_an_evaluation_split_cannot_be_trained_on(fever):
    with pytest.raises(FvError, match="evaluates on all 1 claims of FEVER paper_dev"):
        load_data({"fever": DataConfig("paper_dev")}, 0)


def test_a_finished_run_may_move_and_meet_new_benchmarks_but_not_new_data(fever, data_dir, tmp_path, capsys, caplog):
    def command(folder, *more):
        return (
            "train",
            "chain/hover",
            "data={fever: {}}",
            "chain={networks: 1, cross_encoder: null}",
            f"output_dir={folder}",
            *more,
        )

    claims = [fever_claim(n, text, "SUPPORTS", [("Owl", 0)]) for n, text in enumerate([*TEXTS, "Owls hunt mice."])]
    write_jsonl(data_dir / "fever/train.jsonl", claims)
    fv(capsys, *command(tmp_path / "run"))
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    write_jsonl(data_dir / "fever/paper_test.jsonl", [fever_claim(9, TEXTS[0])])
    shutil.rmtree(data_dir / "hover")
    fv(capsys, *command(moved))
    assert "ranker: already done" in caplog.messages and "has 1 of its claims" in caplog.text
    assert "seed was 0 and is 1" in fv_error(capsys, *command(moved, "seed=1"))
    write_jsonl(data_dir / "fever/train.jsonl", claims[1:])
    assert "is finished" in fv_error(capsys, *command(moved))
