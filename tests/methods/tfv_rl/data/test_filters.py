import csv
import json
import re
from dataclasses import replace

import pytest

from fv_harness.claims import Verdict
from fv_harness.methods.tfv_rl.config import FilterConfig, LabelsConfig, PromptConfig
from fv_harness.methods.tfv_rl.data.article_files import read_articles, source_files
from fv_harness.methods.tfv_rl.data.articles import Article
from fv_harness.methods.tfv_rl.data.examples import build_example
from fv_harness.methods.tfv_rl.data.filters import evaluation_statements, filter_articles
from fv_harness.training.teachers.base import DecomposedStep, Decomposition

RULING = ("Spending fell.", "We rate it False.", "FALSE means that it is wrong.", "Write to us.")


def article(number, **changes):
    claim = f"Town number {number} doubled its spending on parks last year."
    return replace(Article(claim, "false", ("It fell.", "An auditor agrees."), RULING, url=f"/{number}"), **changes)


def letters(text):
    return re.sub(r"[^a-z0-9]", "", text.lower())


def test_each_filter_counts_what_it_drops():
    dropped = {
        "repeated_article": article(0),
        "in_politifact_fv_test": article(1, claim=f'"{article(1).claim.upper()}"'),
        "flip_rating": article(2, rating="full-flop"),
        "rating_not_used": article(3, rating="half-true"),
        "short_claim": article(4, claim="This claim has one word fewer than it needs."),
        "no_ruling_section": article(5, ruling=()),
        "no_thinking": article(6, ruling=("We rate it False.",)),
        "too_little_evidence": article(7, evidence=("It fell.", "We rated that Half True.")),
        "long_thinking": article(8, ruling=("Spending fell by a lot.",)),
        "repeated_claim": article(0, url="/copy"),
        "over_max_records": article(9),
    }
    config = FilterConfig(LabelsConfig(not_enough_info=()), max_thinking_words=4, max_records=1)
    records, counts, _ = filter_articles(
        [article(0), *dropped.values()], config, {"politifact_fv_test": {letters(article(1).claim)}}, 0
    )
    assert counts == dict.fromkeys(dropped, 1)
    assert [(record.label, record.thinking) for record in records] == [(Verdict.REFUTES, ("Spending fell.",))]


@pytest.mark.parametrize("explicit", [False, True])
def test_removed_sentences_are_counted_and_an_explicit_record_keeps_quotes_and_all_its_thinking(explicit):
    evidence = "It fell.", "It has four parks.", "Spending fell.", "We rated that Half True.", "Click here."
    thinking = "Spending fell.", "One point is mostly true.", "The other is not.", "That matters more."
    given = [article(0, evidence=evidence, ruling=thinking, explicit=explicit), article(1, ruling=RULING[1:2])]
    (record,), _, removed = filter_articles(given, FilterConfig(), {}, 0)
    always = {"evidence_states_rating": 1, "evidence_boilerplate": 1, "thinking_states_rating": 1}
    if explicit:
        assert (record.evidence, record.thinking, removed) == (evidence[:3], (thinking[0], *thinking[2:]), always)
    else:
        assert (record.evidence, record.thinking) == (evidence[:2], thinking[:1])
        assert removed == always | {"evidence_in_ruling": 1, "thinking_after_rating": 2}


def test_a_smaller_set_is_part_of_a_larger_one_and_holds_out_the_same_records():
    articles = [article(number) for number in range(20)]
    small, *_ = filter_articles(articles, FilterConfig(held_out=3, max_records=4), {}, 0)
    large, *_ = filter_articles(articles[::-1], FilterConfig(held_out=3, max_records=10), {}, 0)
    assert large[:7] == small
    assert [record.split for record in small] == ["held_out"] * 3 + ["train"] * 4


@pytest.fixture(scope="module")
def real(real_data):
    """The scraped articles as they stand in their files, the records made from them, and the counts."""
    files = source_files([real_data / "politifact" / "articles"])
    articles = [each for path in files for each in read_articles(path)]
    raw = [each for path in files for each in json.loads(path.read_text(encoding="utf-8"))]
    return raw, *filter_articles(articles, FilterConfig(), evaluation_statements(FilterConfig().exclude_splits), 0)


def test_the_real_articles_that_are_test_statements_are_left_out(real, real_data):
    raw, records, counts, _ = real
    with (real_data / "politifact" / "politihop_test.tsv").open(encoding="utf-8") as file:
        statements = {letters(row["statement"]) for row in csv.DictReader(file, delimiter="\t")}
    assert len(statements & {letters(each["title"]) for each in raw}) == counts["in_politifact_fv_test"] == 14
    assert not statements & {letters(record.claim) for record in records}
    assert len(records) == len(raw) - sum(counts.values()) > 800


def giveaways(scraped):
    """The ruling section's sentences and every sentence that rates, found without the product's rules."""
    text = "\n".join(scraped["paragraphs"])
    headings = list(re.finditer(r"Our (?i:ruling|rating|conclusion)(?! was| is| of|,)|The ruling[A-Z]", text))
    section = text[headings[-1].start() :].splitlines() if headings else []
    name = scraped["label"].replace("-", r"\W*(?:on)?\W*")
    rating = [line for line in text.splitlines() if re.search(rf"\b(?:rates?|rated|rule) .*{name}\W*$", line, re.I)]
    return [letters(line) for line in (*section, *rating) if len(letters(line)) > 25 or line in rating]


def test_no_real_prompt_holds_its_rating_sentence_or_ruling_section(real):
    raw, records, *_ = real
    scraped = {letters(each["title"]): each for each in reversed(raw)}
    whole, nothing = PromptConfig(budget=100_000), Decomposition((), (DecomposedStep("A step.", (), ()),))
    for record in records:
        source = scraped[letters(record.claim)]
        example = build_example(record, nothing, whole, half_true=True, teacher="")
        shown = letters(re.sub(r"^\[\d+\]", "", example.prompt.partition("\n\n")[0], flags=re.MULTILINE))
        forbidden = [line for line in giveaways(source) if line not in letters(record.claim)]
        assert example.shortened == 0
        assert forbidden, record.claim
        assert not [line for line in forbidden if line in shown], record.claim
