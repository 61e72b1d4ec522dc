"""The page in Chromium, offline."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Verdict
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.reporting import report
from fv_harness.reporting.runs import read_runs
from tests.support.browser import launch
from tests.support.files import write_jsonl
from tests.support.runs import fallible, log_run, own_claims_run
from tests.support.scripted import answer, oracle

SAMPLE = BENCHMARKS["sample"].load_split().claims


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The page must ask for nothing but itself, and log no error."""
    page, path, requests, errors = browser.new_page(offline=True), tmp_path / "report.html", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(*runs):
        report.write_report(runs, [path])
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert (requests, errors) == ([path.as_uri()], [])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return (
        log_run(folder / "a", "fv_sample,fv_sample_closed", oracle(SAMPLE), "pretrained=first"),
        log_run(folder / "b", "fv_sample", fallible(SAMPLE, 0.3, silence=0.1), "pretrained=second"),
    )


def test_every_count_lists_as_many_claims(show, runs):
    page = show(*runs)
    listed = page.evaluate(
        """() => [...document.querySelectorAll("button.count")].map((button) => {
            button.click();
            return [button.textContent, document.getElementById("status").textContent.split(" of ")[1]];
        })"""
    )
    assert len(listed) > 15
    assert all(count == shown for count, shown in listed)


def test_a_claim_shows_its_gold_its_citations_and_its_reasoning(show, runs):
    page = show(*runs)
    page.get_by_label("Search").fill("KILIMANJARO africa has")
    card = page.locator("article")
    expect(card.locator("h3")).to_have_text("Africa has no mountain higher than Kilimanjaro.")
    expect(card.locator(".gold li.hit")).to_contain_text("Mount Kilimanjaro, sentence 1")
    sentence, number = (
        card.locator(".gold li div").inner_text(),
        card.locator(".answer li small").inner_text().split()[0],
    )
    assert "Africa" in sentence
    expect(card.locator(".answer li div")).to_have_text(sentence)
    expect(card.locator("pre")).to_contain_text(f"Sentences: {number.strip('[]')}\nVerdict: SUPPORTS")
    page.get_by_label("Task and run").select_option(label="fv_sample_closed: first")
    expect(card.locator(".gold li div")).to_have_text(sentence)


def test_a_flipped_claim_shows_both_answers(show, runs):
    page = show(*runs)
    page.get_by_role("table", name="Verdicts that flipped").get_by_role("button").click()
    expect(page.get_by_label("Against the baseline")).to_have_value("Broken")
    answers = page.locator("article").first.locator(".answer")
    expect(answers).to_contain_text(["second", "first"])
    expect(answers.first).to_be_in_viewport()
    page.get_by_role("button", name="Clear filters").click()
    expect(page.get_by_role("status")).to_have_text("Claims 1 to 20 of 42")


def test_each_run_cites_the_sentence_of_its_own_corpus(show, tmp_path):
    claims = write_jsonl(tmp_path / "claims.jsonl", [{"claim": "Owls hunt."}])
    texts = {Verdict.SUPPORTS: "Owls hunt at night.", Verdict.REFUTES: "Owls never hunt."}
    for verdict, text in texts.items():
        corpus = build_corpus([Page("Owl", "Owl", ((0, text),))], tmp_path / verdict, source=text)
        options = {"fv_claims": str(claims), "fv_corpus": str(corpus.path)}
        log_run(tmp_path / "runs", "fv_custom_open", lambda _, v=verdict: answer(v, 1), metadata=options)
    page = show(tmp_path / "runs")
    expect(page.locator(".answer li div")).to_have_text([texts[Verdict.SUPPORTS]])
    page.get_by_label("Task and run").select_option(label="fv_custom_open, REFUTES: scripted")
    expect(page.locator(".answer li div")).to_have_text([texts[Verdict.REFUTES], texts[Verdict.SUPPORTS]])


def test_a_claim_without_gold_evidence_lists_what_was_shown(show, tmp_path):
    rows = [{"claim": "Owls hunt.", "label": "true", "evidence": ["Owls fly.", "Owls eat mice.", "Mice hide."]}]
    page = show(own_claims_run(tmp_path / "run", rows, lambda _: answer(Verdict.SUPPORTS, 2)))
    expect(page.locator(".answer h4")).to_have_text(["Cited", "Shown, not cited", "Reasoning"])
    expect(page.locator(".answer li div")).to_have_text(["Owls eat mice.", "Owls fly.", "Mice hide."])
    expect(page.locator(".answer li small")).to_contain_text(["[2]", "[1]", "[3]"])


def test_a_narrow_window_does_not_scroll_sideways(show, runs):
    page = show(*runs)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_markup_in_a_claim_a_sentence_an_answer_or_a_name_is_shown_as_text(show, tmp_path):
    text = "</script><script>document.title = 'x'</script> <!-- <b>'bold\"</b> &amp;"
    rows = [{"id": text, "claim": text, "evidence": [text]}]
    page = show(
        own_claims_run(
            tmp_path / "run", rows, lambda _: f"{text}\n{answer(Verdict.REFUTES, 1)}", {"model": text.replace("/", "")}
        )
    )
    for place in ("article h3", "article li div", "article pre"):
        expect(page.locator(place)).to_contain_text(text)
    for place in ("header", "td >> nth=-3", "option >> nth=0", "article .answer p"):
        expect(page.locator(place)).to_contain_text(text.replace("/", ""))
    assert page.locator("b").count() == 0
    assert page.locator("script").count() == 2
    expect(page.get_by_label("Gold label")).to_be_hidden()


def test_of_20000_claims_only_one_page_is_drawn(show, runs, monkeypatch):
    (run,) = read_runs(runs[1:])
    (evaluation,) = run.evaluations
    (part,) = evaluation.parts
    cases = [
        replace(case := part.cases[n % 42], position=n, claim=replace(case.claim, id=n, text=f"Claim number{n}."))
        for n in range(20_000)
    ]
    large = replace(run, evaluations=[replace(evaluation, parts=[replace(part, cases=cases)])])
    monkeypatch.setattr(report, "read_runs", lambda _: [large])
    page = show()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_have_text("Claims 21 to 40 of 20,000")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    for query in ("number19999", "19999"):
        page.get_by_label("Search").fill(query)
        expect(page.locator("article h3")).to_have_text(["Claim number19999."])
