"""`fv verify --claims`: resuming, failures, and that it deploys what is evaluated."""

import json
import os
import signal
import subprocess

import pytest

import fv_harness
from fv_harness._util.user_code import import_object
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.cli import main
from tests.support.files import fv, fv_error, write_jsonl
from tests.support.processes import BIN, run

pytestmark = pytest.mark.usefixtures("data_dir")

# It logs what it is asked, and does what the variable FAULT says on meeting a claim.
LOGGING = """
import json, os, time
import fv_harness as fv

class Logging:
    searches_corpus = False

    def __init__(self, verdict="SUPPORTS"):
        self.verdict = verdict

    def verify(self, claims, evidence, labels=None, by_page=None):
        fault, _, claim = os.environ.get("FAULT", "").partition(":")
        if claim in claims:
            if fault.isdigit():
                os.kill(os.getpid(), int(fault))
                time.sleep(9)
            raise {"refuse": fv.RefusedClaimError, "break": fv.FvError, "crash": KeyError}[fault]("No.")
        with open(os.environ["ASKED"], "a") as log:
            log.writelines(json.dumps([*each, labels, by_page]) + "\\n" for each in zip(claims, evidence))
        shares = {"SUPPORTS": 0.4, "REFUTES": 0.35, "NOT ENOUGH INFO": 0.25}
        return [{"verdict": self.verdict, "evidence": own[:1], "probabilities": shares} for own in evidence]
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    path = tmp_path_factory.mktemp("verifier") / "logging_verifier.py"
    path.write_text(LOGGING)
    return f"{path}:Logging"


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """Gives what the verifier got since it was last called."""
    monkeypatch.setenv("ASKED", str(log := tmp_path / "asked.jsonl"))

    def read():
        log.touch()
        lines = log.read_text().splitlines()
        log.unlink()
        return [json.loads(line) for line in lines]

    return read


def table(tmp_path, claims, **more):
    return write_jsonl(tmp_path / "claims.jsonl", [{"claim": claim, **more} for claim in claims])


def command(target, claims, *more):
    return ["verify", "--claims", str(claims), "--model-args", f"verifier={target}", "--json", *map(str, more)]


CLAIMS = [f"Owls hunt {number} mice." for number in range(50)]


def test_a_command_that_is_killed_again_and_again_asks_each_claim_once(tmp_path, target, asked):
    arguments = command(target, table(tmp_path, CLAIMS, evidence="Owls hunt."))
    for number, at, printed in ((signal.SIGKILL, 16, 16), (signal.SIGINT, 40, 32), (signal.SIGTERM, 49, 48)):
        killed = run(BIN / "fv", *arguments, env={"FAULT": f"{number.value}:{CLAIMS[at]}"}, check=False)
        assert killed.returncode in (-number, 128 + number)
        assert len(killed.stdout.splitlines()) == printed
        assert ("32 finished answers are kept" in killed.stderr) == (number == signal.SIGINT)
    whole = run(BIN / "fv", *arguments).stdout
    assert [json.loads(line)["claim"] for line in whole.splitlines()] == [claim for claim, *_ in asked()] == CLAIMS
    assert not list((tmp_path / "cache" / "unfinished").iterdir())


def test_a_broken_model_stops_it_and_a_mended_table_reuses_the_other_rows(tmp_path, target, asked, capsys, monkeypatch):
    for fault in ("crash", "break"):
        monkeypatch.setenv("FAULT", f"{fault}:{CLAIMS[20]}")
        assert main(command(target, table(tmp_path, CLAIMS, evidence="Owls hunt."))) == 1
        output = capsys.readouterr()
        assert len(output.out.splitlines()) == 20
        assert "failed on claim 21" in output.err
    asked()
    mended = ["New.", *CLAIMS[1:20], "Mended.", *CLAIMS[21:]]
    claims = table(tmp_path, mended, evidence="Owls hunt.")
    fv(capsys, *command(f"{target},verdict=REFUTES", claims))
    assert len(asked()) == 50
    fv(capsys, *command(target, claims))
    assert [claim for claim, *_ in asked()] == [mended[0], *mended[20:]]


def test_a_refused_claim_is_unanswered_and_gives_a_status(tmp_path, target, asked, capsys, monkeypatch):
    monkeypatch.setenv("FAULT", f"refuse:{CLAIMS[1]}")
    assert main(command(target, table(tmp_path, CLAIMS[:3], evidence="Owls hunt."))) == 1
    output = capsys.readouterr()
    assert [json.loads(line)["verdict"] for line in output.out.splitlines()] == ["SUPPORTS", None, "SUPPORTS"]
    assert "1 unanswered" in output.err


def test_results_come_before_all_claims_are_searched_for(tmp_path, target, asked, capsys):
    (tmp_path / "breaks_late.py").write_text(
        "make = lambda corpus: lambda claim, limit: [] if '20' not in claim else 1"
    )
    retriever, corpus = f"python:{tmp_path}/breaks_late.py:make", BENCHMARKS["sample"].corpus().path
    assert main(command(target, table(tmp_path, CLAIMS), "--corpus", corpus, "--retriever", retriever)) == 1
    assert len(capsys.readouterr().out.splitlines()) == 16


@pytest.mark.parametrize(("name", "task"), [("scifact", "scifact_fv_open"), ("hover", "hover_2hop_open"), ("", "")])
def test_it_asks_and_answers_as_evaluation_does(real_data, tmp_path, target, asked, capsys, monkeypatch, name, task):
    monkeypatch.setenv("FV_DATA_DIR", str(real_data))
    verifier = import_object(target)()
    if name:
        corpus = BENCHMARKS[name].corpus().path
        fv_harness.evaluate(verifier, task, limit=3)
        expected = asked()
        claims = table(tmp_path, [claim for claim, *_ in expected])
    else:
        documents = write_jsonl(tmp_path / "documents.jsonl", [{"text": claim} for claim in CLAIMS])
        fv(capsys, "index", documents, "--out", corpus := tmp_path / "corpus")
        claims = table(tmp_path, CLAIMS[:1], label="not supported")
        fv_harness.evaluate(verifier, "fv_custom_open", fv_claims=claims, fv_corpus=corpus)
        expected = asked()
    lines = fv(capsys, *command(target, claims, "--corpus", corpus)).splitlines()
    assert asked() == expected
    assert {json.loads(line)["verdict"] for line in lines} == {"SUPPORTS" if name == "scifact" else "REFUTES"}


def test_no_id_reaches_the_verifier_and_no_terminal_code_the_screen(tmp_path, target, asked, capsys):
    claims = table(tmp_path, ["Owls \x1b[2Jhunt."], id="pos-1", evidence="They \x1b]0;do\x07.")
    shown = fv(capsys, "verify", "--claims", claims, "--model-args", f"verifier={target}")
    assert shown == "pos-1. SUPPORTS (0.40): Owls \\x1b[2Jhunt.\n  [evidence, 0] They \\x1b]0;do\\x07.\n"
    assert "pos-1" not in str(asked())
    assert "\x1b" not in fv_error(capsys, "verify", "--claims", write_jsonl(claims, [{"\x1b[2J": 1}]))


def test_a_reader_that_leaves_ends_it_quietly(tmp_path, target, asked):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [BIN / "fv", *command(target, table(tmp_path, CLAIMS, evidence="Owls hunt."))]
    ended = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr.strip()) == (141, "Verifier: the verifier logging_verifier:Logging")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--evidence", "x", "--retriever", "bm25"], "nothing to search"),
        (["--corpus", "x", "--retriever", "best"], "Unknown retriever"),
        (["--evidence", "x", "--model-args", "beams=3"], "The default verifier has no setting beams"),
        (["--evidence", "x", "--base-url", "http://127.0.0.1:1/v1"], "needs the name of its model"),
    ],
)
def test_a_mistake_gets_one_line(capsys, more, cause):
    assert cause in fv_error(capsys, "verify", "Owls hunt.", *more)
