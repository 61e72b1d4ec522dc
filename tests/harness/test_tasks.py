import math
from collections import Counter

import pytest

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import FvError
from fv_harness.harness.task import VerificationTask
from fv_harness.prompts.prompt import count_tokens
from tests.support.files import fever_claim, write_fever, write_jsonl
from tests.support.scripted import Scripted, answer, evaluate, load_task, manager, oracle, scores

S, R, N = THREE_VERDICTS
LABEL_KEYS = {"acc", "balanced_acc", "macro_f1", "unanswered"}
EVIDENCE_KEYS = {
    "fever": {"fever_score", "evidence_precision", "evidence_recall", "evidence_f1"},
    "hover": {"hover_score", "fact_em", "fact_f1"},
    "scifact": {"abstract_label_only_f1", "abstract_rationalized_f1", "sentence_selection_f1", "sentence_label_f1"},
    "politifact": {"evidence_precision", "evidence_recall", "evidence_f1"},
}
# Room for all the evidence, since a sentence that is left out cannot be cited.
WHOLE = {"fv_budget": 30_000, "max_length": 32_000}
PAGES = {f"Page_{n}": f"0\tOwls hunt mouse{n} .\n1\tThey nest in barn{n} ." for n in range(12)}


def gold_answers(name):
    return oracle(BENCHMARKS[name].load_split().claims)


def constant(verdict):
    return lambda request: verdict if request.request_type == "loglikelihood" else answer(verdict, 1)


@pytest.mark.parametrize("mc", ["", "_mc"])
@pytest.mark.parametrize("setting", ["", "_open", "_closed"])
def test_every_task_runs_and_reports_the_metrics_that_its_setting_allows(real_data, setting, mc):
    results = evaluate(f"fv_all{setting}{mc}", constant(S), limit=3)
    stems = ["fever_fv", "hover_2hop", "hover_3hop", "hover_4hop", "scifact_fv"]
    for stem in stems + ["politifact_fv"] * (setting != "_open"):
        cites = setting == "_open" or not (setting or mc)
        task = stem + setting + mc
        assert set(scores(results, task)) == LABEL_KEYS | (EVIDENCE_KEYS[stem.split("_")[0]] if cites else set())
        assert isinstance(results["results"][task]["acc_stderr,none"], float)


def test_every_yaml_is_indexed_under_its_own_name():
    index = manager().task_index
    files = list(index["fever_fv"].yaml_path.parents[1].rglob("*.yaml"))
    assert {name: entry.yaml_path for name, entry in index.items()} == {path.stem: path for path in files}


@pytest.mark.parametrize(("name", "task"), [("fever", "fever_fv"), ("scifact", "scifact_fv"), ("sample", "fv_sample")])
def test_answering_from_the_gold_scores_one(real_data, name, task):
    result = scores(evaluate(task, gold_answers(name), WHOLE, log_samples=False), task)
    assert result.pop("unanswered") == 0
    if name == "fever":
        # The official rule counts five sentences, so a larger gold set cannot be found.
        claims = BENCHMARKS[name].load_split().claims
        countable = sum(not claim.evidence or min(map(len, claim.evidence)) <= 5 for claim in claims)
        assert result["fever_score"] == countable / len(claims) > 0.998
        result = {key: result[key] for key in ("acc", "macro_f1", "evidence_precision")}
    assert set(result.values()) == {1.0}


@pytest.mark.parametrize("distractors", [True, False])
def test_hover_from_the_gold_reaches_its_ceilings(real_data, distractors):
    results = evaluate("hover", gold_answers("hover"), {"fv_distractors": distractors}, log_samples=False)
    sizes = {"hover_2hop": 190, "hover_3hop": 431, "hover_4hop": 234}
    pooled = {
        key: sum(scores(results, t)[key] * n for t, n in sizes.items()) / 855 for key in ("fact_em", "hover_score")
    }
    assert pooled == pytest.approx({"fact_em": 0.932, "hover_score": 0.938}, abs=0.0005)
    assert scores(results, "hover")["acc"] == scores(results, "hover")["macro_f1"] == 1
    assert scores(results, "hover")["fact_em"] == pytest.approx(sum(scores(results, t)["fact_em"] for t in sizes) / 3)


def test_politifact_from_the_gold_misses_only_chains_that_are_not_in_the_text(real_data):
    results = evaluate("politifact_fv", gold_answers("politifact"), WHOLE)
    imperfect = sum(sample["evidence_f1"] < 1 for sample in results["samples"]["politifact_fv"])
    assert scores(results, "politifact_fv")["acc"] == 1
    assert imperfect == results["configs"]["politifact_fv"]["metadata"]["provenance"]["unresolved_claims"] < 10


@pytest.mark.parametrize(
    ("task", "verdict", "share"),
    [
        ("fever_fv_closed", N, 934 / 2754),
        ("hover_2hop", S, 138 / 190),
        ("hover_2hop_mc", N, 52 / 190),
        ("politifact_fv", R, 0.75),
    ],
)
def test_a_constant_answer_scores_the_class_share(real_data, task, verdict, share):
    assert scores(evaluate(task, constant(verdict), log_samples=False), task)["acc"] == pytest.approx(share)


@pytest.mark.parametrize(("task", "reply"), [("fv_sample", "<think>Maybe SUPPORTS, but"), ("fv_sample_mc", None)])
def test_no_verdict_is_wrong_and_counted(task, reply):
    result = scores(evaluate(task, lambda _: reply), task)
    assert (result["acc"], result["macro_f1"], result["unanswered"]) == (0, 0, 1)


def test_scifact_open_mc_gives_its_verdict_to_the_best_abstract(real_data):
    for sample in evaluate("scifact_fv_open_mc", constant(S), limit=10)["samples"]["scifact_fv_open_mc"]:
        assert {page for page, _ in sample["doc"]["prediction"]["evidence"]} == {sample["doc"]["evidence"][0]["page"]}


def test_a_limit_takes_a_mixed_sample_of_a_file_sorted_by_label(real_data):
    labels = Counter(doc["gold"]["label"] for doc in load_task("hover_3hop_closed").eval_docs[:40])
    assert min(labels[S], labels[R]) >= 10


def test_samples_are_logged_under_their_own_numbers():
    docs = load_task("fv_sample").eval_docs
    logged = evaluate("fv_sample", constant(S), samples={"fv_sample": [4, 1]})["samples"]["fv_sample"]
    assert {sample["doc_id"]: sample["doc"]["id"] for sample in logged} == {4: docs[4]["id"], 1: docs[1]["id"]}


@pytest.mark.parametrize("predict_only", [True, False])
def test_a_blind_split_gives_predictions_and_no_metrics_even_where_nothing_is_found(data_dir, predict_only):
    write_fever(data_dir, [], PAGES)
    write_jsonl(
        data_dir / "fever" / "shared_task_test.jsonl", [{"id": 7, "claim": "Zzz."}, {"id": 8, "claim": "Owls."}]
    )
    results = evaluate("fever_fv_test", constant(R), predict_only=predict_only)
    assert scores(results, "fever_fv_test") == {}
    predictions = {sample["doc"]["id"]: sample["doc"]["prediction"] for sample in results["samples"]["fever_fv_test"]}
    assert [(each["verdict"], len(each["evidence"])) for each in (predictions[7], predictions[8])] == [(R, 0), (R, 1)]


def test_results_say_which_files_and_options_made_them(data_dir):
    write_fever(data_dir, [fever_claim(1, "Owls.")], PAGES)
    results = evaluate("fever_fv_open", constant(S), {"fv_sentences": 3})
    assert results["results"]["fever_fv_open"]["alias"] == "fever_fv_open (paper_dev, unofficial files, sentences=3)"
    files = results["configs"]["fever_fv_open"]["metadata"]["provenance"]["files"]
    assert [(file["name"], file["standing"]) for file in files] == [
        ("paper_dev.jsonl", "unofficial"),
        ("wiki-pages.zip", "unofficial"),
    ]


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("fever_fv", {"fv_sentence": 3}, "Unknown option fv_sentence"),
        ("fever_fv", {"fv_sentences": 0}, "fv_sentences is 0"),
        ("fever_fv", {"fv_distractors": "false"}, "give NOT ENOUGH INFO away"),
        ("fever_fv", {"fv_retriever": "dense"}, "Unknown retriever"),
        ("fever_fv", {"fv_split": "deb"}, "no split 'deb'"),
        ("hover_2hop", {"fv_split": "test"}, "no labels"),
        ("hover_test", {"fv_split": "dev"}, "run on test alone"),
    ],
)
def test_a_bad_option_is_refused(task, options, cause):
    with pytest.raises(FvError, match=cause):
        load_task(task, **options)


def test_a_small_window_lowers_the_budget_or_is_refused():
    model = Scripted(constant(S))
    results = evaluate("fv_sample", model, {"max_length": 700}, gen_kwargs={"max_gen_toks": 236}, limit=5)
    assert max(count_tokens(request.args[0]) for request in model.requests) <= 400
    assert "budget=400" in results["results"]["fv_sample"]["alias"]
    with pytest.raises(FvError, match="max_length=512"):
        evaluate("fv_sample", model, {"max_length": 512})


def test_a_server_is_not_sent_prompts_that_lm_eval_would_cut(caplog):
    server, long = {"base_url": "http://localhost/v1/completions"}, {"max_gen_toks": 4096}
    with pytest.raises(FvError, match=r"window of 5760 tokens.*max_length"):
        evaluate("fv_sample", constant(S), server, gen_kwargs=long, limit=1)
    evaluate("fv_sample", constant(S), server, limit=1)
    evaluate("fv_sample", constant(S), server | {"max_length": 8192}, gen_kwargs=long, limit=1)
    assert "window" not in caplog.text
    evaluate("fv_sample", constant(S), gen_kwargs=long, limit=1)
    assert "window of 5760 tokens" in caplog.text


@pytest.mark.parametrize(("ending", "unanswered"), [("But wait", 1), ("</think>\nVerdict: REFUTES", 0)])
def test_thinking_that_the_chat_template_opened_must_be_closed(ending, unanswered):
    class Thinker(Scripted):
        tokenizer_name = "thinker"

        def apply_chat_template(self, history, **_):
            return f"{history[-1]['content']}<think>\n"

    model = Thinker(lambda _: f"Draft:\nVerdict: SUPPORTS\n{ending}")
    assert (
        scores(evaluate("fv_sample", model, apply_chat_template=True, limit=2), "fv_sample")["unanswered"] == unanswered
    )


@pytest.mark.parametrize(
    ("task", "options", "warning"),
    [
        ("fv_sample", {"fv_retriever": "bm25"}, "fv_retriever has no effect"),
        ("fv_sample_closed", {"fv_sentences": 3}, "fv_sentences has no effect"),
        ("fv_sample", {"fv_sentences": 1}, "gives away"),
        ("fv_sample", {"fv_claims": "claims.csv"}, "fv_custom tasks alone"),
    ],
)
def test_an_option_that_would_mislead_gets_a_warning(caplog, task, options, warning):
    load_task(task)
    assert not caplog.text
    load_task(task, **options)
    assert warning in caplog.text


def test_another_name_for_the_answers_length_wins_over_our_default():
    model = Scripted(constant(S))
    evaluate("fv_sample", model, gen_kwargs={"max_new_tokens": 50}, limit=1)
    assert model.requests[0].args[1]["max_gen_toks"] == 50


def test_the_request_cache_cannot_bring_back_other_prompts(tmp_path, monkeypatch):
    monkeypatch.setattr("lm_eval.caching.cache.PATH", str(tmp_path))
    for count in (2, 5):
        model = Scripted(constant(S))
        evaluate("fv_sample", model, {"fv_sentences": count}, cache_requests=True, limit=1)
        assert f"[{count}]" in model.requests[0].args[0]


def test_the_answers_length_in_model_args_is_used_unless_gen_kwargs_gives_one():
    model = Scripted(constant(S))
    evaluate("fv_sample", model, {"max_gen_toks": 70}, limit=1)
    evaluate("fv_sample", model, {"max_gen_toks": 70}, gen_kwargs={"max_gen_toks": 50}, limit=1)
    assert [request.args[1]["max_gen_toks"] for request in model.requests] == [70, 50]


def test_a_repeated_sample_and_too_few_claims_for_the_processes_are_refused():
    with pytest.raises(FvError, match="--samples repeats 4"):
        evaluate("fv_sample", constant(S), samples={"fv_sample": [4, 1, 4]})
    with pytest.raises(FvError, match=r"fewer claims to run \(1\) than there are processes \(2\)"):
        load_task("fv_sample").build_all_requests(limit=1, rank=0, world_size=2)


def test_answers_that_end_inside_their_thinking_get_one_warning(caplog):
    evaluate("fv_sample", constant(S), limit=4)
    assert "thinking" not in caplog.text
    evaluate("fv_sample", lambda _: "[THINK]Let me see", limit=4)
    assert caplog.text.count("4 of 4 answers end inside their thinking at 384 tokens") == 1


@pytest.mark.parametrize(("task", "unanswered"), [("hover_2hop_closed", 0), ("fever_fv_closed", 1)])
def test_not_supported_is_an_answer_where_there_are_two_labels(real_data, task, unanswered):
    assert scores(evaluate(task, lambda _: "Verdict: not supported", limit=2), task)["unanswered"] == unanswered


@pytest.mark.parametrize(
    ("shares", "three", "two"),
    [((0.4, 0.35, 0.25), S, R), ((0.6, 0.1, 0.3), S, S), ((0.4, 0.4, 0.2), None, R), ((0.5, 0.25, 0.25), S, None)],
)
def test_the_letters_probabilities_follow_the_benchmarks_labels(real_data, shares, three, two):
    model = Scripted(None)
    model.loglikelihood = lambda requests: [(math.log(shares[request.idx] / 7), False) for request in requests]
    samples = evaluate("fever_fv_closed_mc,hover_2hop_closed_mc", model, limit=1)["samples"]
    predictions = [samples[task][0]["doc"]["prediction"] for task in ("fever_fv_closed_mc", "hover_2hop_closed_mc")]
    assert [each["verdict"] for each in predictions] == [three, two]
    assert dict(predictions[0]["probabilities"]) == pytest.approx(dict(zip(THREE_VERDICTS, shares, strict=True)))


def test_the_users_template_is_the_prompt_and_its_hash_is_in_the_run(tmp_path):
    (path := tmp_path / "mine.jinja").write_text("{{ evidence }}\nIs it so that {{ claim }}")
    model = Scripted(constant(S))
    results = evaluate("fv_sample_open", model, {"fv_prompt": str(path), "fv_sentences": 1}, limit=1)
    (doc,) = (sample["doc"] for sample in results["samples"]["fv_sample_open"])
    (shown,) = doc["evidence"]
    assert model.requests[0].args[0] == f"[1] {shown['title']}: {shown['text']}\nIs it so that {doc['claim']}"
    assert doc["cited"] == doc["evidence"]
    assert results["configs"]["fv_sample_open"]["metadata"]["provenance"]["prompt_sha256"] == sha256(path)
    assert "prompt=mine.jinja" in results["results"]["fv_sample_open"]["alias"]


def test_a_yamls_own_prompt_is_refused_since_it_would_be_ignored():
    with pytest.raises(FvError, match=r"sets doc_to_text.*fv_prompt"):
        VerificationTask({"task": "mine", "doc_to_text": "{{claim}}"})


@pytest.mark.parametrize(("key", "value"), [("repeats", 3), ("filter_list", [{"name": "majority", "filter": []}])])
def test_repeats_and_filters_are_refused_before_the_work(key, value):
    with pytest.raises(FvError, match=f"sets {key}.*Remove it"):
        VerificationTask({"task": "mine", key: value})


def test_lm_eval_prints_no_standard_error_where_claims_come_in_clusters(real_data):
    rows = evaluate("fever_symmetric_fv_closed,fv_sample_closed", constant(S), limit=8)["results"]
    assert rows["fever_symmetric_fv_closed"]["acc_stderr,none"] == "N/A"
    assert rows["fv_sample_closed"]["acc_stderr,none"] > 0
    assert evaluate("fever_fv_closed", constant(S), limit=300)["results"]["fever_fv_closed"]["acc_stderr,none"] == "N/A"


def test_likelihoods_that_are_not_numbers_stop_the_run():
    model = Scripted(None)
    model.loglikelihood = lambda requests: [(math.nan, False)] * len(requests)
    with pytest.raises(FvError, match="are not numbers"):
        evaluate("fv_sample_mc", model, limit=1)


def test_a_run_file_gives_the_evidence_by_claim_id(tmp_path):
    claims = BENCHMARKS["sample"].load_split().claims
    (path := tmp_path / "mine.run").write_text("".join(f"{claim.id} Q0 Mars 1 9.5 mine\n" for claim in claims))
    results = evaluate("fv_sample_open_mc", constant(S), {"fv_retriever": f"trec:{path}"}, limit=3)
    docs = [sample["doc"] for sample in results["samples"]["fv_sample_open_mc"]]
    assert {each["page"] for doc in docs for each in doc["cited"]} == {"Mars"}
    provenance = results["configs"]["fv_sample_open_mc"]["metadata"]["provenance"]
    assert (provenance["retriever"], provenance["retriever_sha256"]) == ("trec:mine.run", sha256(path))


def test_claims_that_search_cannot_read_and_evidence_that_does_not_fit_are_counted(data_dir, tmp_path, caplog):
    write_fever(data_dir, [fever_claim(1, "猫头鹰在夜间捕猎。"), fever_claim(2, "Owls hunt.")], PAGES)
    evaluate("fever_fv_open", constant(S))
    assert "found nothing for 1 of 2 claims" in caplog.text
    assert "for English" in caplog.text
    sentences = [f"Item {n} of the ledger records a payment for timber and nails." for n in range(200)]
    claims = write_jsonl(tmp_path / "claims.jsonl", [{"claim": "Owls hunt.", "evidence": [*sentences, "Owls hunt."]}])
    (sample,) = evaluate("fv_custom", constant(S), {"fv_claims": str(claims)})["samples"]["fv_custom"]
    assert sample["doc"]["evidence"][-1]["text"] == "Owls hunt."
    assert f"and {201 - len(sample['doc']['evidence'])} left out" in caplog.text
