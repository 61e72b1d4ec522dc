import csv
import json

import pytest
from playwright.sync_api import sync_playwright

from fv_harness.cli import main
from tests.support.browser import launch
from tests.support.files import fv, fv_error, write_jsonl

VERIFY = "verify", "--model-args", "verifier=tests.support.matching:Matching"
OWLS = "Owls hunt at night. Owls eat mice."
ROWS = [
    ("What do owls eat?", "Plants, mostly plants.", [OWLS]),
    ("When do they hunt?", "Great question! Owls hunt at night [1].", ["Oaks grow.", OWLS]),
    ("Do they sing?", "I could not find that in the documents.", [OWLS]),
]
HOSTILE = "<img src=x onerror=alert(1)></div><script>alert(2)</script>{{ 7 * 7 }}"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "answer.md").write_bytes(b"Sure!\r\n\r\nOwls hunt at night. They eat plants. Oaks fly.\r\n")
    write_jsonl(
        tmp_path / "rows.jsonl", [dict(zip(("question", "answer", "contexts"), row, strict=True)) for row in ROWS]
    )


def test_a_text_is_shown_statement_by_statement(capsys):
    assert main([*VERIFY, "--text", "answer.md", "--evidence", OWLS]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "1. Skipped (courtesy): Sure!",
        "2. SUPPORTS: Owls hunt at night.",
        "  [evidence#0, 0] Owls hunt at night.",
        "3. REFUTES: Owls eat plants.",
        "  [evidence#0, 0] Owls hunt at night.",
        "4. NOT ENOUGH INFO: Oaks fly.",
    ]
    assert "Score 0.33" in err


def test_json_gives_offsets_into_the_file_as_it_is_written(capsys, tmp_path):
    lines = fv(capsys, *VERIFY, "--text", "answer.md", "--evidence", OWLS, "--json").splitlines()
    text = (tmp_path / "answer.md").read_bytes().decode()
    assert [text[each["start"] : each["end"]] for each in map(json.loads, lines)] == [
        *("Sure!", "Owls hunt at night.", "They eat plants.", "Oaks fly.")
    ]


def test_a_short_answer_is_judged_with_its_question(capsys, tmp_path):
    (tmp_path / "short.txt").write_text("Mice.")
    out = fv(capsys, *VERIFY, "--text", "short.txt", "--question", "What do owls eat?", "--evidence", OWLS)
    assert "What do owls eat? Mice." in out


def test_the_answer_is_no_evidence_for_itself_in_its_folder(capsys, tmp_path):
    (tmp_path / "rows.jsonl").unlink()
    (tmp_path / "owl.txt").write_text(OWLS)
    for page in ("check.html", "other.html"):
        out = fv(capsys, *VERIFY, "--text", "answer.md", "--documents", ".", "--out", page)
        assert "NOT ENOUGH INFO: Oaks fly." in out


@pytest.mark.parametrize(
    "names",
    [
        ("user_input", "response", "retrieved_contexts", "reference"),
        ("question", "answer", "contexts", "ground_truth"),
        ("input", "actual_output", "retrieval_context", "context"),
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_the_columns_of_ragas_and_deepeval_are_read_as_they_are(capsys, tmp_path, names, suffix):
    rows = [dict(zip(names, (*row, "Plants, mostly plants, what do owls eat?"), strict=True)) for row in ROWS]
    write_jsonl(tmp_path / "own.jsonl", rows)
    with (tmp_path / "own.csv").open("w", newline="") as file:
        csv.writer(file).writerows([names, *(row.values() for row in rows)])
    printed = list(map(json.loads, fv(capsys, *VERIFY, "--answers", f"own.{suffix}", "--json").splitlines()))
    assert [(row["id"], row["score"]) for row in printed] == [(1, 0), (2, 1), (3, None)]
    assert list(printed[0]) == ["id", "score", "risk", "statements"]


def test_a_row_may_have_only_deepevals_other_column_and_an_empty_answer_is_named(capsys, caplog, tmp_path):
    rows = [
        {"actual_output": "Oaks grow.", "retrieval_context": None, "context": "Owls hunt.|Oaks grow."},
        {"actual_output": None, "retrieval_context": [OWLS], "context": None},
    ]
    first, _ = fv(capsys, *VERIFY, "--answers", write_jsonl(tmp_path / "own.jsonl", rows), "--json").splitlines()
    assert [each["text"] for each in json.loads(first)["statements"][0]["evidence"]] == ["Oaks grow."]
    assert "1 of the answers" in caplog.text


@pytest.mark.parametrize(("share", "status"), [("0.5", 0), ("50%", 0), ("0.51", 1)])
def test_fail_under_sets_the_status_by_the_mean_score(share, status):
    assert main([*VERIFY, "--answers", "rows.jsonl", "--fail-under", share]) == status


def test_a_claim_without_a_verdict_fails_whatever_the_threshold(tmp_path):
    (tmp_path / "zebras.txt").write_text("Zebras sing.")
    assert main([*VERIFY, "--text", "zebras.txt", "--evidence", OWLS, "--fail-under", "0"]) == 1


def test_a_thousand_rows_print_as_they_go_and_resume(capsys, tmp_path, monkeypatch):
    rows = [{"answer": f"Owl {n} hunts.", "contexts": f"Owl {n} hunts."} for n in range(1000)]
    command = [*VERIFY, "--answers", str(write_jsonl(tmp_path / "many.jsonl", rows)), "--json"]
    monkeypatch.setenv("INTERRUPT_AT", "Owl 640 hunts.")
    assert main(command) == 130
    assert len(capsys.readouterr().out.splitlines()) == 640
    monkeypatch.setenv("INTERRUPT_AT", "Owl 639 hunts.")  # It is not asked again.
    assert [json.loads(line)["score"] for line in fv(capsys, *command).splitlines()] == [1] * 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--answers", "rows.jsonl", "--question", "Why?"], "each row has its own"),
        (["--answers", "rows.jsonl", "--columns", "contexts=null"], "no contexts to check against"),
        (["--answers", "rows.jsonl", "--out", "rows.jsonl"], "such as check.html"),
        (["--answers", "rows.jsonl", "--out", "answer.md/page.html"], "Cannot write"),
        (["Owls hunt.", "--evidence", OWLS, "--fail-under", "0"], "go with --text"),
        (["--text", "answer.md", "--evidence", "rows.jsonl"], "Use --documents rows.jsonl"),
        (["--text", "answer.md"], "needs evidence"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(capsys, monkeypatch, arguments, cause):
    monkeypatch.setenv("INTERRUPT_AT", "Owls hunt at night.")
    assert cause in fv_error(capsys, *VERIFY, *arguments)


def test_the_page_marks_each_statement_and_keeps_text_as_text(capsys, tmp_path):
    answer = f"\nSure! Owls eat mice.\n\n- Owls eat plants {HOSTILE}.\n\nZebras sing."
    rows = [
        {"id": "safe", "answer": "Owls eat mice.", "contexts": OWLS},
        {"id": HOSTILE, "question": HOSTILE, "answer": answer, "contexts": [{"title": HOSTILE, "text": OWLS}]},
    ]
    main([*VERIFY, "--answers", str(write_jsonl(tmp_path / "own.jsonl", rows)), "--out", "new/page.html"])
    with sync_playwright() as playwright:
        page, events = launch(playwright).new_page(offline=True, viewport={"width": 390, "height": 500}), []
        for event in ("request", "dialog", "console", "pageerror"):
            page.on(event, lambda happened: events.append(happened))
        page.goto((tmp_path / "new/page.html").as_uri())
        assert len(events) == 1 and not page.locator("img, script").count()
        riskiest, other = page.locator("details").all()
        assert riskiest.locator(".answer").text_content() == answer.strip()
        assert riskiest.locator(".question span").text_content() == HOSTILE
        marks = riskiest.locator(".answer .statement")
        assert [mark.get_attribute("title") for mark in marks.all()] == [
            *("Skipped: courtesy", "Supported", "Refuted", "No verdict")
        ]
        marks.nth(1).click()
        assert "Owls eat mice." in page.locator(":target blockquote").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert not other.locator(".answer").is_visible()
        other.locator("summary").click()
        assert other.locator(".answer").inner_text() == "Owls eat mice."
