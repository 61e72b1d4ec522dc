import json
from collections import Counter

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import gold_among_distractors
from fv_harness.claims import THREE_VERDICTS, letters_and_digits
from fv_harness.methods.tfv_rl.config import DatasetConfig, FilterConfig, PromptConfig
from fv_harness.methods.tfv_rl.data.examples import build_example, quote
from fv_harness.methods.tfv_rl.data.filters import evaluation_statements, filter_articles
from fv_harness.methods.tfv_rl.data.open_sets import dataset_source, read_averitec, read_dataset
from fv_harness.prompts.answer import parse_answer
from fv_harness.prompts.prompt import build_prompt
from fv_harness.retrieval.retriever import open_retriever
from tests.methods.tfv_rl.conftest import Run
from tests.support.files import read_jsonl


@pytest.fixture(scope="module")
def mixed(real_data, config_file, tmp_path_factory):
    """FEVER's claims beside the tiny run's own twelve articles."""
    run = Run(config_file, tmp_path_factory.mktemp("mixed"))
    settings = "collect.datasets.fever={max_claims: 24, sentences: 3}", "decompose.quote_words=6", "filter.held_out=0"
    quick = "sft={epochs: 1, short_prompts: 1}", "prompt.answer_tokens=200", "method=sft"
    assert run.train(*settings, *quick) == 0
    return run


def test_a_benchmarks_record_is_asked_as_its_task_asks_it_and_cites_its_gold(mixed):
    fever = BENCHMARKS["fever"]
    claims, bm25 = fever.load_split("train").claims, open_retriever("bm25", fever.corpus())
    examples = [row for row in read_jsonl(mixed.output / "examples.jsonl") if row.get("dataset") == "fever"]
    assert {example["label"] for example in examples} == set(THREE_VERDICTS)
    for example in examples:
        # FEVER repeats some claims under other ids.
        showings = [(each, gold_among_distractors(each, bm25, 3)) for each in claims if each.text == example["claim"]]
        tasks = {build_prompt(each.text, shown, verdicts=fever.labels).text: (each, shown) for each, shown in showings}
        (claim, shown), answer = tasks[example["prompt"]], parse_answer(example["completion"], example["claim"])
        assert {shown[number - 1].ref for number in answer.cited} in map(set, claim.evidence or [()])
        assert answer.verdict == answer.steps[0].label == claim.label
        openings = [f"[{n}] {' '.join(line.split()[:6])}" for n, line in enumerate(example["evidence"], 1)]
        quotes = [step["text"] for step in example["steps"][1:]]
        assert quotes
        assert set(quotes) <= set(openings)
        assert not answer.cited or quotes == [openings[number - 1] for number in answer.cited]


def test_the_training_record_counts_each_source_and_the_evaluation_claims_are_looked_for(mixed):
    fever = sum("dataset" in row for row in read_jsonl(mixed.output / "examples.jsonl"))
    training = json.loads((mixed.output / "variants/sft/model/training.json").read_text())
    assert {(data["name"], data["records"], data["standing"]) for data in training["data"]} == {
        ("PolitiFact articles", 12, "own"),
        ("fever", fever, "unofficial"),
    }
    # The tiny run's exclude_splits is empty.
    assert {"in_fever_paper_dev", "in_politifact_test", "in_averitec_dev"} < mixed.report("filter")["dropped"].keys()


def test_averitecs_reasoning_is_read_and_none_of_its_evaluation_claims_is_kept(real_data):
    path = real_data / "averitec/dev.json"
    articles, row = read_averitec(path), json.loads(path.read_text())[0]
    ratings = Counter(article.rating for article in articles)
    assert ratings == {"supports": 122, "refutes": 305, "not-enough-info": 35, "conflicting": 38}
    assert letters_and_digits("".join(articles[0].ruling)) == letters_and_digits(row["justification"])
    assert articles[0].evidence[0].startswith(f"scoopertino.com: {row['questions'][0]['question']}")
    assert filter_articles(articles, FilterConfig(), evaluation_statements([]), 0)[0] == []
    assert filter_articles(articles, FilterConfig(), {}, 0)[1]["rating_not_used"] > 30


def test_hovers_not_supported_is_not_taught_as_refuted_and_either_verdict_answers_it(real_data):
    records, _, _ = filter_articles(read_dataset("hover", DatasetConfig(max_claims=12)), FilterConfig(), {}, 0)
    supports, refutes, undecided = THREE_VERDICTS
    assert {record.label for record in records} == {supports, undecided}
    record = next(record for record in records if record.label == undecided)
    made = build_example(record, quote(record, 5).decomposition, PromptConfig(), half_true=False, teacher="")
    assert len(made.cited) > 1
    assert list(map(made.accepts, (supports, refutes, undecided, None))) == [False, True, True, False]


def test_an_averitec_row_without_a_claim_is_passed_over(real_data, tmp_path):
    first, second = json.loads((real_data / "averitec/dev.json").read_text())[:2]
    (tmp_path / "train.json").write_text(json.dumps([first | {"claim": ""}, second]))
    assert [article.claim for article in read_averitec(tmp_path / "train.json")] == [second["claim"].strip()]


def test_sources_mix_and_each_is_balanced(real_data):
    assert dataset_source("fin_fact").origin == "official"
    articles = [each for name in ("fin_fact", "scifact") for each in read_dataset(name, DatasetConfig(max_claims=60))]
    records, dropped, _ = filter_articles(articles, FilterConfig(balance=True, max_records=24), {}, 0)
    counts = Counter((record.dataset, record.label) for record in records)
    assert len(counts) == 6
    assert all(len({counts[name, verdict] for verdict in THREE_VERDICTS}) == 1 for name in ("fin_fact", "scifact"))
    assert len(records) + sum(dropped.values()) == len(articles)
