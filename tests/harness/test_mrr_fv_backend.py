import json

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import FvError
from fv_harness.harness.backend import VerifierBackend
from fv_harness.methods.mrr_fv.assembly import load_model
from tests.support.files import fever_claim, read_jsonl, write_fever, write_jsonl
from tests.support.processes import run, two_processes
from tests.support.scripted import evaluate, scores
from tests.support.tiny_mrr_fv import CLAIMS, PAGES, save_tiny_mrr_fv, undecided

LINES = {title: "\n".join(f"{n}\t{text}" for n, text in enumerate(texts)) for title, texts in PAGES.items()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return str(save_tiny_mrr_fv(tmp_path_factory.mktemp("model"), stop_bias=-12.0))


@pytest.fixture(scope="module")
def backend(saved):
    return VerifierBackend(saved, device="cuda:0", batch_size="2")


@pytest.fixture
def fever(data_dir):
    rows = [fever_claim(n, text, label, *filter(None, [gold])) for n, (text, label, gold) in enumerate(CLAIMS)]
    write_fever(data_dir, rows, LINES)
    return data_dir


def predictions(samples):
    """Each claim's verdict and evidence, as the log holds them."""
    return {
        each["doc"]["claim"]: (
            each["doc"]["prediction"]["verdict"],
            [*map(tuple, each["doc"]["prediction"]["evidence"])],
        )
        for each in samples
    }


def expected(model, claim, **where):
    result = model.verify(claim, **where)
    return result["verdict"], [(each["page"], each["line"]) for each in result["evidence"]]


def test_with_given_evidence_it_chooses_among_those_sentences(saved, backend, fever):
    results, model = evaluate("fever_fv", backend, {"fv_sentences": 3}), load_model(saved)
    docs = [each["doc"] for each in results["samples"]["fever_fv"]]
    assert {len(doc["evidence"]) for doc in docs} == {3}
    assert predictions(results["samples"]["fever_fv"]) == {
        doc["claim"]: expected(model, doc["claim"], evidence=doc["evidence"]) for doc in docs
    }
    assert scores(results, "fever_fv")["unanswered"] == 0


def test_on_open_tasks_it_retrieves_for_itself_whatever_the_gold_is(saved, backend, fever):
    def open_run():
        return predictions(evaluate("fever_fv_open", backend, {"fv_sentences": 1})["samples"]["fever_fv_open"])

    provenance = evaluate("fever_fv_open", backend, limit=1)["configs"]["fever_fv_open"]["metadata"]["provenance"]
    assert (provenance["retriever"], "sentences" in provenance, "budget" in provenance) == ("own", False, False)
    first, model, corpus = open_run(), load_model(saved), BENCHMARKS["fever"].corpus().path
    assert first == {text: expected(model, text, corpus=corpus) for text, _, _ in CLAIMS}
    assert min(len(evidence) for _, evidence in first.values()) > 1
    other_gold = [fever_claim(n, text, "REFUTES", [("Osk", 0)]) for n, (text, _, _) in enumerate(CLAIMS)]
    write_jsonl(fever / "fever" / "paper_dev.jsonl", other_gold)
    assert open_run() == first

    blind = [{"id": n, "claim": text} for n, (text, _, _) in enumerate(CLAIMS)]
    write_jsonl(fever / "fever" / "shared_task_test.jsonl", blind)
    assert predictions(evaluate("fever_fv_test", backend, predict_only=True)["samples"]["fever_fv_test"]) == first


def test_closed_book_it_has_no_evidence(backend, fever):
    answers = predictions(evaluate("fever_fv_closed", backend)["samples"]["fever_fv_closed"])
    assert list(answers.values()) == [("NOT ENOUGH INFO", [])] * len(CLAIMS)


def test_in_one_run_only_the_two_way_benchmark_needs_half_for_support(saved, real_data, tmp_path):
    undecided(load_model(saved)).save_pretrained(tmp_path)
    samples = evaluate("fever_fv_closed,hover_2hop_closed", VerifierBackend(str(tmp_path)), limit=1)["samples"]
    verdicts = {task: each["doc"]["prediction"]["verdict"] for task, [each] in samples.items()}
    assert verdicts == {"fever_fv_closed": "SUPPORTS", "hover_2hop_closed": "REFUTES"}


def test_each_benchmark_of_one_run_is_searched_in_its_own_corpus(backend, real_data):
    results = evaluate("fv_sample_open,hover_4hop_open,politifact_fv", backend, limit=1)
    for task in ("fv_sample_open", "hover_4hop_open", "politifact_fv"):
        [doc] = [each["doc"] for each in results["samples"][task]]
        assert len(doc["cited"]) == len(doc["prediction"]["evidence"]) > 0


def test_two_processes_under_the_real_command_answer_as_one_does(saved, fever, tmp_path):
    arguments = ["--model", "fv", "--model_args", f"pretrained={saved},beams=2", "--tasks", "fever_fv_open"]
    run(*two_processes(), "-m", "lm_eval", *arguments, "--log_samples", "--output_path", tmp_path / "run")
    [samples], [results] = (list((tmp_path / "run").rglob(f"{name}_*")) for name in ("samples", "results"))
    alone = evaluate("fever_fv_open", VerifierBackend(saved, beams=2))
    assert len(read_jsonl(samples)) == len(CLAIMS)
    assert predictions(read_jsonl(samples)) == predictions(alone["samples"]["fever_fv_open"])
    together = scores(json.loads(results.read_text()), "fever_fv_open")
    assert together == pytest.approx(scores(alone, "fever_fv_open"))


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [("fever_fv_mc", {}, "without _mc"), ("fever_fv", {"apply_chat_template": True}, "reads no prompt")],
)
def test_what_only_a_language_model_can_do_is_refused(backend, fever, task, arguments, message):
    with pytest.raises(FvError, match=message):
        evaluate(task, backend, **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pretrained": "./no/such/folder"}, "Cannot load the model"),
        ({"beam": 3}, "no setting beam"),
        ({"batch_size": 0}, "--batch_size is 0"),
        ({"batch_size": "some"}, "--batch_size is some"),
        ({"dtype": "float7"}, "dtype is float7"),
        ({"device": "gpu"}, "--device is gpu"),
    ],
)
def test_a_bad_model_argument_is_named(saved, arguments, message):
    with pytest.raises(FvError, match=message):
        VerifierBackend(**{"pretrained": saved} | arguments)
