import json

import pytest

from fv_harness.cli import main
from tests.support.files import fv, fv_error, write_jsonl
from tests.support.tiny_encoders import save_tiny_nli

DOCUMENTS = [{"title": "Owl", "text": "Owls hunt mice. They nest in barns."}, {"title": "Oak", "text": "Oaks grow."}]


@pytest.fixture(scope="module", autouse=True)
def default_classifier(tmp_path_factory):
    """A tiny one that always supports."""
    with pytest.MonkeyPatch.context() as patch:
        tiny = save_tiny_nli(tmp_path_factory.mktemp("nli"))
        for name in ("BASE_NLI", "LARGE_NLI"):
            patch.setattr(f"fv_harness.verifiers.nli.verifier.{name}", tiny)
        yield


@pytest.mark.parametrize(
    "arguments",
    [
        ["Owls hunt.", "--evidence", "Oaks grow.", "Owls hunt mice."],
        ["Owls hunt.", "--evidence", "Oaks grow.", "--evidence", "Owls hunt mice."],
    ],
)
def test_one_claim_needs_no_model(capsys, arguments):
    assert fv(capsys, "verify", *arguments).splitlines() == [
        "Verdict: SUPPORTS",
        "SUPPORTS 0.900, REFUTES 0.020, NOT ENOUGH INFO 0.080",
        "Evidence:",
        "  [evidence, 1] Owls hunt mice.",
    ]


def test_a_text_is_checked_sentence_by_sentence_in_documents_that_have_no_index(tmp_path, capsys, caplog):
    (tmp_path / "answer.txt").write_text("Owls eat mice. Zebras sing.")
    documents = write_jsonl(tmp_path / "documents.jsonl", DOCUMENTS)
    assert fv(capsys, "verify", "--text", tmp_path / "answer.txt", "--documents", documents).splitlines() == [
        "1. SUPPORTS (0.90): Owls eat mice.",
        "  [Owl, 0] Owls hunt mice.",
        "2. NOT ENOUGH INFO (1.00): Zebras sing.",
    ]
    assert "found nothing for 1 of 2 claims" in caplog.text
    write_jsonl(documents, [{"title": "Zebra", "text": "Zebras sing."}])
    assert "[Zebra, 0]" in fv(capsys, "verify", "Zebras sing.", "--documents", documents)


def test_a_table_is_checked_against_its_own_evidence(tmp_path, capsys):
    (tmp_path / "claims.csv").write_text("id,says,source,label\na,Owls hunt.,Owls hunt mice.,odd\nb,Oaks fly.,,odd\n")
    columns = "--columns", "claim=says,evidence=source"
    lines = fv(capsys, "verify", "--claims", tmp_path / "claims.csv", *columns, "--json").splitlines()
    assert [(row["id"], row["claim"], row["verdict"], len(row["evidence"])) for row in map(json.loads, lines)] == [
        ("a", "Owls hunt.", "SUPPORTS", 1),
        ("b", "Oaks fly.", "NOT ENOUGH INFO", 0),
    ]


def test_a_claim_that_is_too_long_is_unanswered_and_the_rest_are_checked(tmp_path, capsys, caplog):
    claims = write_jsonl(
        tmp_path / "claims.jsonl", [{"claim": each} for each in ("Owls hunt.", "Owls " * 70, "Owls eat.")]
    )
    assert main(["verify", "--claims", str(claims), "--evidence", "Owls hunt.", "--json"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == ["SUPPORTS", None, "SUPPORTS"]
    assert "claim 2" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to check"),
        (["--evidence", "Oaks grow.", "Owls hunt."], "Give a claim before --evidence"),
        (["Owls hunt."], "no evidence to check against. Add --evidence"),
        (["--text", "missing.txt", "--evidence", "x"], "Cannot read missing.txt"),
        (["Owls hunt.", "--documents", "missing"], "no file or folder missing"),
        (["Owls hunt.", "--evidence", "x", "--columns", "claim=a"], "--claims"),
    ],
)
def test_a_mistake_gets_one_line(capsys, arguments, cause):
    assert cause in fv_error(capsys, "verify", *arguments)
