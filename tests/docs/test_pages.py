"""The docs' examples run, and their links lead somewhere."""

import json
import os
import re
from pathlib import Path

import pytest

import fv_harness as fv
from tests.docs.examples import BLOCK, commands, first_example, run_command, run_example, steps
from tests.support.processes import BIN, ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
WITHOUT_EXAMPLES = ("CHANGELOG", "development", "results", "settings")
METHODS = ("default-verifier", "chain", "mrr-fv", "tfv-rl")


def first_examples():
    """Today's, and those of the last release's pages that differ from them."""
    pages = {page.stem: page.read_text() for page in PAGES if page.stem not in WITHOUT_EXAMPLES}
    for section in Path(__file__).with_name("examples_2c79a60.md").read_text().split("\n## ")[1:]:
        pages[f"{section.split()[0]} at 2c79a60"] = section
    examples = {}
    for name, text in pages.items():
        example = first_example(text) or name
        examples.setdefault(steps(example), pytest.param(example, id=name))
    return list(examples.values())


@pytest.mark.parametrize("example", first_examples())
def test_a_pages_first_example_runs(example, provide):
    assert BLOCK.search(example), "the page has no example"
    provide(example)
    run_example(example)


def test_the_examples_for_your_own_system_run_and_print_what_the_page_shows(workplace, capsys, caplog):
    names, printed = {}, ""
    for block in BLOCK.finditer((ROOT / "docs" / "own-system.md").read_text()):
        if block["file"]:
            (workplace / block["file"]).write_text(block["code"])
        elif block["kind"] == "python":
            exec(block["code"], names)
            printed = capsys.readouterr().out
        elif block["kind"] == "sh":
            printed = run("sh", "-ec", block["code"], env={"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}).stdout
        else:
            assert printed == block["code"]
    ours, theirs = (
        json.loads(next((workplace / "runs" / name).rglob("results_*.json")).read_text())["results"]
        for name in ("mine", "mine_again")
    )
    assert ours == theirs
    assert "41" in caplog.text
    assert fv.load_run("runs/file").to_dataframe()["correct"].tolist() == [True, False]


def test_the_readmes_answer_gets_the_verdicts_that_it_shows(workplace, capsys):
    """With the real default verifier. Its probabilities vary a little by processor."""
    block = next(BLOCK.finditer(PAGES[0].read_text()))
    (workplace / "examples").symlink_to(ROOT / "examples")
    *_, checking = commands(block)
    run_command(checking)
    printed, shown = (
        re.findall(r"(?m)^\d+\. .*", re.sub(r" \([\d.]+\)", "", text))
        for text in (capsys.readouterr().out, block["code"])
    )
    assert printed == shown != []


def test_the_readmes_own_verifier_is_evaluated(workplace):
    (code,) = (block["code"] for block in BLOCK.finditer(PAGES[0].read_text()) if block["kind"] == "python")
    exec(code, names := {})
    assert names["scores"]["fv_sample_open"]["acc"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("method", METHODS)
def test_the_methods_pages_have_one_shape(method):
    headings = re.findall(r"(?m)^## (.+)", (ROOT / "docs" / f"{method}.md").read_text())
    assert headings == ["What it is", "The command", "What it prints", "Figures", "Settings that people change"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path
