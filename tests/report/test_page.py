"""The page in Chromium, offline."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, Verdict
from fv_harness.corpus.build import build_corpus
from fv_harness.corpus.layout import Page
from fv_harness.report import build as report
from fv_harness.runs.reading import read_runs
from tests.support.browser import launch
from tests.support.files import fever_claim, fv, write_fever, write_jsonl
from tests.support.runs import fallible, log_run, own_claims_run
from tests.support.scripted import answer, oracle, verifying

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

    def open_report(*runs, **options):
        report.write_report(runs, [path], **options)
        page.goto("about:blank")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert ({url.partition("#")[0] for url in requests}, errors) == ({path.as_uri()}, [])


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
        """async () => {
            const listed = [];
            for (const link of document.querySelectorAll("a[href^='#claims?']")) {
                await new Promise((done) => (addEventListener("hashchange", done, { once: true }), link.click()));
                listed.push([link.textContent, document.getElementById("status").textContent.split(" of ")[1]]);
            }
            return listed;
        }"""
    )
    assert len(listed) > 15
    assert all(count == shown for count, shown in listed)


def test_a_claim_shows_its_gold_its_citations_and_its_reasoning(show, runs):
    page = show(*runs)
    page.get_by_label("Search").fill("KILIMANJARO africa has")
    card = page.locator("article").first
    expect(card.locator("h3")).to_have_text("Africa has no mountain higher than Kilimanjaro.")
    expect(card.locator(".gold li.hit")).to_contain_text("Mount Kilimanjaro, sentence 1")
    sentence, cited = card.locator(".gold li div").inner_text(), card.locator(".answer li").first
    number = cited.locator("small").inner_text().split()[0]
    assert "Africa" in sentence
    expect(cited.locator("div")).to_have_text(sentence)
    expect(card.locator(".answer h4")).to_have_text(["Cited", "Shown, not cited", "Reasoning"])
    expect(card.locator("pre")).to_contain_text(f"Sentences: {number.strip('[]')}\nVerdict: SUPPORTS")
    page.get_by_label("Task and run").select_option(label="fv_sample_closed: first")
    expect(card.locator(".gold li div")).to_have_text(sentence)


def test_a_flipped_claim_shows_both_answers(show, runs):
    page = show(*runs)
    page.get_by_role("table", name="Verdicts that flipped").get_by_role("link").click()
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


def test_each_run_shows_the_evidence_of_its_own_column(show, tmp_path):
    claims = write_jsonl(tmp_path / "claims.jsonl", [{"claim": "Owls hunt.", "a": "They do.", "b": "They never do."}])
    for column in "ab":
        options = {"fv_claims": str(claims), "fv_columns": {"evidence": column}}
        log_run(tmp_path / "runs", "fv_custom", lambda _: answer(Verdict.SUPPORTS, 1), metadata=options)
    page = show(tmp_path / "runs")
    for number, text in enumerate(["They do.", "They never do."]):
        page.get_by_label("Task and run").select_option(index=number)
        expect(page.locator(".answer li div")).to_have_text([text])


def test_a_claim_without_gold_evidence_lists_what_was_shown(show, tmp_path):
    rows = [{"claim": "Owls hunt.", "label": "true", "evidence": ["Owls fly.", "Owls eat mice.", "Mice hide."]}]
    page = show(own_claims_run(tmp_path / "run", rows, lambda _: answer(Verdict.SUPPORTS, 2)))
    expect(page.locator(".answer h4")).to_have_text(["Cited", "Shown, not cited", "Reasoning"])
    expect(page.locator(".answer li div")).to_have_text(["Owls eat mice.", "Owls fly.", "Mice hide."])
    expect(page.locator(".answer li small")).to_contain_text(["[2]", "[1]", "[3]"])


def test_the_address_names_what_is_on_screen(show, runs):
    page = show(*runs)
    status, count = (
        page.get_by_role("status"),
        page.get_by_role("table", name="Confusion matrix").get_by_role("link").first,
    )
    count.click()
    expect(status).to_have_text("Claims 1 to 14 of 14")
    page.get_by_label("Search").press_sequentially("mars & ")
    page.get_by_label("Search").fill("mars")
    found = status.inner_text()
    assert page.url.endswith("#claims?entry=0-0&search=mars&gold=SUPPORTS&verdict=SUPPORTS") and "of 14" not in found
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("mars")
    expect(status).to_have_text(found)
    expect(status).to_be_in_viewport()
    page.go_back()
    expect(status).to_have_text("Claims 1 to 14 of 14")
    page.go_back()
    expect(count).to_be_in_viewport()
    expect(count).to_be_focused()
    page.goto(f"{page.url}#claims?entry=none&gold=none&page=99")
    expect(status).to_have_text("Claims 41 to 42 of 42")
    for words in ("a run that this report does not have", "“Gold label: none”", "no page 99"):
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_filter_that_another_run_lacks_is_named_and_a_link_leads_back(show, runs):
    page = show(*runs)
    errors = page.get_by_role("table", name="Errors of second")
    errors.get_by_role("row", name="Unanswered").get_by_role("link").click()
    expect(page.locator("#chosen")).to_contain_text("fv_sample: second")
    expect(page.get_by_role("alert")).to_be_hidden()
    listed = page.get_by_role("status").inner_text()
    page.get_by_role("link", name="Back to the table").click()
    expect(errors).to_be_in_viewport()
    expect(page.get_by_role("status")).to_have_text(listed)
    page.get_by_label("Task and run").select_option(label="fv_sample: first")
    expect(page.get_by_role("alert")).to_contain_text("“Outcome: Unanswered”, so that filter is off")


def test_the_keyboard_alone_reaches_a_count_and_both_pagers(show, runs):
    page = show(*runs)

    def tab_to(target):
        for _ in range(120):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {target}")

    tab_to(page.get_by_role("table", name="Confusion matrix").get_by_role("link").first)
    expect(page.get_by_role("heading", name="Claims", exact=True)).to_be_focused()
    tab_to(page.get_by_role("button", name="Clear filters"))
    tab_to(page.get_by_role("button", name="Next").first)
    expect(page.get_by_role("status")).to_have_text("Claims 21 to 40 of 42")
    tab_to(page.get_by_role("button", name="Next").last)
    expect(page.get_by_role("status")).to_have_text("Claims 41 to 42 of 42")
    expect(page.get_by_role("status")).to_be_in_viewport()
    assert page.url.endswith("page=3")


def test_search_finds_unaccented_spellings_ids_and_the_evidence(show, tmp_path):
    rows = [
        {"id": "x-17", "claim": "René lives in Łódź.", "evidence": ["He moved there."]},
        {"id": "y-2", "claim": "Owls hunt.", "evidence": ["Søren saw a vole."]},
    ]
    page = show(own_claims_run(tmp_path / "run", rows, lambda _: answer(Verdict.SUPPORTS)))
    for query, row in {"rene LODZ": 0, "soren vole": 1, "X-1": 0, "ówls": 1}.items():
        page.get_by_label("Search").fill(query)
        expect(page.locator("article h3")).to_have_text([rows[row]["claim"]])


def test_search_takes_phrases_ids_apostrophes_and_dashes_and_marks_what_matched(show, tmp_path):
    claims = ["Zoë’s 2010–2012 tour (a.k.a. Owl) sold out.", "Out of 13 tours, Zoe sold none.", "An id card is needed."]
    rows = [
        {"id": n, "claim": claim, "evidence": ["It went well."]} for n, claim in zip((13, 113, 5), claims, strict=True)
    ]
    page = show(own_claims_run(tmp_path / "run", rows, lambda _: answer(Verdict.SUPPORTS)))
    for query, found, marks in [
        ("sold out", [0, 1], ["sold", "out", "Out", "sold"]),
        ('"sold out"', [0], ["sold out"]),
        ("“sold none”", [1], ["sold none"]),
        ("zoe`s 2010-2012", [0], ["Zoë’s", "2010–2012"]),
        ("(a.k.a.", [0], ["(a.k.a."]),
        ("id 13", [0], []),
        ("id 7", [], []),
        ("id card", [2], ["id card"]),
    ]:
        page.get_by_label("Search").fill(query)
        expect(page.locator("article h3")).to_have_text([claims[n] for n in found])
        expect(page.locator("h3 mark")).to_have_text(marks)


def test_long_evidence_says_how_much_more_there_is_and_opens_for_a_match(show, tmp_path):
    rows = [{"claim": "Owls hunt.", "evidence": [f"Fact number{n}." for n in range(12)]}]
    page = show(own_claims_run(tmp_path / "run", rows, lambda _: answer(Verdict.SUPPORTS)))
    expect(page.locator("summary")).to_have_text("7 more sentences")
    expect(page.get_by_text("Fact number11.")).to_be_hidden()
    page.get_by_label("Search").fill("number11")
    expect(page.locator("mark")).to_be_visible()


def listed_counts(page, name):
    """How many claims each choice of a filter lists."""
    control, counts = page.get_by_role("combobox", name=name), {}
    for choice in control.locator("option").all_inner_texts()[1:]:
        control.select_option(label=choice)
        counts[choice] = int(page.get_by_role("status").inner_text().split()[-1])
    return counts


def test_groups_and_hops_filter_the_claims(show, real_data, tmp_path):
    rows = [{"claim": f"{n}.", "label": n % 2, "group": group} for n, group in enumerate("xxxyy")]
    page = show(own_claims_run(tmp_path / "groups", rows, lambda _: answer(Verdict.SUPPORTS)))
    assert listed_counts(page, "Group") == {"x": 3, "y": 2}
    expect(page.get_by_role("combobox", name="Hops")).to_be_hidden()
    page = show(log_run(tmp_path / "hops", "hover_2hop_closed,hover_3hop_closed", lambda _: "Hmm.", limit=2))
    assert listed_counts(page, "Hops") == {"2": 2, "3": 2}
    expect(page.locator("article > small").first).to_contain_text("3 hops")


def test_a_probe_has_a_table_and_no_claims_of_its_own(show, runs, tmp_path):
    options = {"metadata": {"fv_probe": "swapped"}}
    page = show(runs[0], log_run(tmp_path / "probe", "fv_sample", oracle(SAMPLE), "pretrained=first", **options))
    expect(page.get_by_role("table", name="Probe").get_by_role("cell").nth(1)).to_contain_text("100.0")
    expect(page.get_by_label("Task and run").locator("option")).to_have_count(2)


def test_an_mc_run_shows_its_probabilities_beside_a_calibration_baseline(show, tmp_path):
    page = show(log_run(tmp_path / "mc", "fv_sample_mc", oracle(SAMPLE), limit=6))
    expect(page.locator(".answer > small").first).to_have_text(re.compile(r"SUPPORTS \d\.\d\d, REFUTES \d\.\d\d, NOT"))
    expect(page.get_by_role("table", name="Calibration").get_by_role("rowheader").last).to_have_text("Baseline")


def test_unlabelled_claims_have_verdicts_to_follow_and_no_gold(show, tmp_path):
    rows = [{"claim": claim, "evidence": "So."} for claim in ("One.", "Two.")]
    page = show(
        *(own_claims_run(tmp_path / v.name, rows, lambda _, v=v: answer(v), f"model={v}") for v in THREE_VERDICTS[:2])
    )
    page.get_by_role("table", name="Verdicts that flipped").get_by_role("link").click()
    expect(page.locator("article .answer > p .tag")).to_have_text(["REFUTES", "SUPPORTS"] * 2)
    expect(page.locator(".gold, #summary")).to_have_count(0)


def test_runs_on_different_claims_each_list_their_own_beside_the_right_answer(show, runs, tmp_path):
    few = log_run(tmp_path / "few", "fv_sample", lambda _: answer(Verdict.REFUTES), "pretrained=few", limit=9)
    page = show(few, runs[0])
    expect(page.get_by_role("status")).to_have_text("Claims 1 to 9 of 9")
    expect(page.locator("#summary .best")).to_have_count(0)
    page.get_by_role("table", name="Verdicts that flipped").get_by_role("link").click()
    expect(page.locator("article").first).to_contain_text("Fixed")
    assert set(page.locator(".answer + .answer > p .tag").all_inner_texts()) == {"REFUTES"}


def test_scifacts_verdicts_are_shown_by_abstract(show, real_data, tmp_path, capsys):
    claims = BENCHMARKS["scifact"].load_split().claims
    claim = next(each for each in claims if each.label == Verdict.SUPPORTS and len(each.evidence) == 1)
    judged = {claim.evidence[0][0].page: "CONTRADICT", "4983": "SUPPORT"}
    evidence = {page: {"label": label, "sentences": [0]} for page, label in judged.items()}
    rows = [{"id": each.id, "evidence": evidence if each is claim else {}} for each in claims]
    fv(capsys, "score", "scifact", write_jsonl(tmp_path / "p.jsonl", rows), "--out", tmp_path / "run")
    page = show(tmp_path / "run")
    page.get_by_label("Search").fill(f"id {claim.id}")
    expect(page.locator(".abstracts .tag")).to_have_text(
        ["CONTRADICT", "gold: SUPPORT", "SUPPORT", "not a gold abstract"]
    )


def test_politifacts_text_is_left_out_unless_it_is_asked_for(show, real_data, tmp_path):
    def quoting(request):
        return f"{request.doc['claim']}\n{answer(Verdict.SUPPORTS, 1)}"

    run = log_run(tmp_path / "run", "politifact_fv", quoting, limit=2)
    cases = read_runs([run])[0].evaluations[0].cases
    texts = [text for case in cases for text in (case.claim.text, *(each.text for each in case.sentences))]
    words = [found[0] for text in texts if (found := re.search(r"(\w+ ){5}", text, re.ASCII))]
    page = show(run)
    assert words and not any(each in page.content() for each in words)
    expect(page.get_by_role("status")).to_have_text("Claims 1 to 2 of 2")
    page = show(run, private_text=True)
    assert all(each in page.content() for each in words)
    expect(page.get_by_text("Do not publish it")).to_be_visible()


def test_a_gold_sentence_past_the_first_five_is_not_shown_as_counted(show, data_dir, tmp_path, capsys):
    write_fever(data_dir, [fever_claim(1, "Owls hunt.", "SUPPORTS", [("Owl", 5)])], {"Owl": "5\tOwls hunt ."})
    rows = [{"id": 1, "predicted_label": "SUPPORTS", "predicted_evidence": [["Owl", n] for n in range(6)]}]
    fv(capsys, "score", "fever", write_jsonl(tmp_path / "p.jsonl", rows), "--out", tmp_path / "run")
    page = show(tmp_path / "run")
    expect(page.locator("article > .tag")).to_have_text("Evidence listed but not counted")
    expect(page.locator("li .tag")).to_have_text(["cited, but not counted", "gold, but not counted"])


def test_a_retrievers_ranking_is_not_called_cited(show, tmp_path):
    letters = log_run(tmp_path / "mc", "fv_sample_open_mc", oracle(SAMPLE))
    silent = log_run(tmp_path / "verifier", "fv_sample_open", verifying(lambda *_: {"verdict": "SUPPORTS"}), "model=v")
    page = show(letters, silent)
    for number in (0, 1):
        page.get_by_label("Task and run").select_option(index=number)
        assert set(page.locator(".answer h4").all_inner_texts()) == {"The retriever's ranking"}
        assert not any("cited" in tag for tag in page.locator("article .tag").all_inner_texts())
    assert page.locator(".reliability polyline").count() == 1


def test_the_first_screen_has_the_main_table_and_its_plot(show, runs):
    page = show(*runs)
    expect(page.get_by_role("table", name="Main scores")).to_be_in_viewport(ratio=1)
    expect(page.locator(".panels")).to_be_in_viewport(ratio=1)
    assert page.locator(".panels svg").first.locator("circle").first.get_attribute("cx") == "100.0%"


def test_a_narrow_window_does_not_scroll_sideways(show, runs):
    page = show(*runs)
    page.set_viewport_size({"width": 400, "height": 800})
    page.get_by_label("Search").fill("a")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    for name in ("Scores", "Confusion matrix of first"):
        table = page.get_by_role("table", name=name, exact=True).first
        table.get_by_role("row").nth(1).get_by_role("cell").last.scroll_into_view_if_needed()
        expect(table.get_by_role("rowheader").first).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_role("table", name="Scores", exact=True).first.locator("th.figure").nth(1)).to_have_class(
        "figure main"
    )


def test_no_table_is_clipped_on_a_wide_screen_or_in_print(show, runs, tmp_path, capsys):
    rows = write_jsonl(tmp_path / "predictions.jsonl", [{"id": 1, "label": "true"}])
    for n in range(20):
        gold = write_jsonl(tmp_path / f"claims_{n}.jsonl", [{"claim": f"{n}.", "label": "true"}])
        fv(capsys, "score", "custom", rows, "--gold", gold, "--out", tmp_path / "runs" / str(n))
    page = show(*runs, tmp_path / "runs")
    for media, width in {"screen": 1920, "print": 718}.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 1000})
        assert max(page.locator(".scroll").evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")) <= 1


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
    for place in ("th[scope=row] >> nth=-1", "option >> nth=0", "article .answer p"):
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
    page.get_by_role("button", name="Next").first.click()
    expect(page.get_by_role("status")).to_have_text("Claims 21 to 40 of 20,000")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    for query in ("number19999", "19999"):
        page.get_by_label("Search").fill(query)
        expect(page.locator("article h3")).to_have_text(["Claim number19999."])
