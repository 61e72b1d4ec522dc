import itertools
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fv_harness.texts.statements import statements

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text(encoding="utf-8"))
PARTS = [
    *["\n", "\n\n", "\r\n", "\r\n\r\n", "\r", " ", "  ", "\t", "\u00a0", "\u2028", "\x0c", "\0", "\ufeff"],
    *[
        "- ",
        "1. ",
        "> ",
        "## ",
        "  - ",
        "• ",
        "|",
        "\n|---|---|\n",
        "\\|",
        "\\*",
        "**",
        "_",
        "`",
        "\n```\n",
        "---",
        "===",
    ],
    *[
        "[1]",
        "[a](b.c)",
        "[x]: y",
        "&amp;",
        "<b>",
        ":",
        ".",
        "?",
        ",",
        "🦉",
        "e\u0301",
        "日本。",
        "1",
        "No",
        "It ",
        "Yes, ",
    ],
    *[
        "Owls hunt at night. ",
        "The Team plan has 15 seats",
        "Sure! ",
        "1987. ",
        "<think>",
        "</think>",
        "No, ",
        " — ",
        "~~",
        "(",
        "Do owls sing? ",
        "According to the documents, ",
    ],
]


def outline(text, question=None):
    return [each.claim or [each.skipped] for each in statements(text, question)]


@pytest.mark.parametrize("case", itertools.chain(*CASES.values()), ids=lambda case: ascii(case["text"][:40]))
def test_a_text_gives_its_statements(case):
    assert outline(case["text"], case.get("question")) == case["gives"]


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), st.sampled_from([None, "Is it open?", "?", " "]))
def test_statements_are_in_order_and_leave_no_sentence_out(text, question):
    found = statements(text, question)
    edges = [edge for each in found for edge in (each.start, each.end)]
    assert edges == sorted(edges)
    for each in found:
        assert text[each.start : each.end] == text[each.start : each.end].strip() != ""
        assert bool(each.claim) != bool(each.skipped)
    if "|---|" not in text:  # The name of a row is in its cells' claims.
        assert sum(text[each.start : each.end].count("hunt") for each in found) == text.count("hunt")


def test_offsets_hold_through_line_ends_emoji_lists_quotations_tables_and_escapes():
    text = (
        "🦉 Owls hunt. **Oaks grow.** [1]\r\n\r\n"
        "> 1. 1 owl is here\r\n>    and \\*there\\*.\r\n>    - Mice &amp; rats run.\r\n\r\n"
        "| Plan | Price | Seats |\r\n|---|---|---|\r\n| 3 | $3 \\| €3 | 3 |\r\n"
    )
    assert [text[each.start : each.end] for each in statements(text)] == [
        "🦉 Owls hunt.",
        "**Oaks grow.** [1]",
        "1 owl is here\r\n>    and \\*there\\*.",
        "Mice &amp; rats run.",
        "| Plan | Price | Seats |",
        "$3 \\| €3",
        "3",
    ]
    assert statements(text)[-1].start == len(text) - 5


def test_each_cell_is_a_claim_that_names_its_row_and_column():
    header, price, seats = outline("| Plan | Price | Seats |\n|---|---|---|\n| **Team** | $29 [1] | 15 |")
    assert header == ["table header"]
    assert all(word in price for word in ("Team", "Price", "$29")) and "15" not in price and "[1]" not in price
    assert all(word in seats for word in ("Team", "Seats", "15"))


@pytest.mark.parametrize("unit", ["the mill grinds wheat for the town, and ", "7f3a9", "水車", "a "])
def test_a_long_statement_is_judged_in_parts_that_cover_it(unit):
    text = f"The mill says {unit * 400}that is all."
    found = statements(text)
    assert "".join(text[each.start : each.end] for each in found).replace(" ", "") == text.replace(" ", "")
    assert all(each.claim and len(each.claim) < 600 for each in found)


def test_what_is_nested_too_deeply_for_the_parser_is_still_judged():
    assert outline("> " * 60 + "The mill is red.")[-1].endswith("The mill is red.")
