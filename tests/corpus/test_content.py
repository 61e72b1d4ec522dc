import json

import pytest

from fv_harness.claims import PageSentence, SentenceRef, with_title
from fv_harness.corpus.content import expand, given_sentences, read_page

TABLE = "| Plan | Seats | SSO |\n|---|---|---|\n| Starter | 3 | No |\n| Team | **15** | ✓ |"
CELLS = ["Plan Starter, Seats: 3.", "Plan Starter does not have SSO.", "Plan Team, Seats: 15.", "Plan Team, SSO: yes."]


def read(value, title=""):
    return [with_title(each.title, each.text) for each in read_page("page", title, value).sentences]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (TABLE, CELLS),
        (
            "# Refunds\n## Monthly\nNone.\n## Annual\nIn full.\n### Late\nHalf.",
            ["Refunds > Monthly: None.", "Refunds > Annual: In full.", "Annual > Late: Half."],
        ),
        ("# Owls hunt\n# Oaks\nThey grow.", ["Owls hunt", "Oaks: They grow."]),
        ("**Team**\nIt costs $29.\n\nPro\n===\n\nIt costs $79.", ["Team: It costs $29.", "Pro: It costs $79."]),
        (
            "Basic has:\n- mail\n  - daily\n- chat\n\nEnd.",
            ["Basic has:", "Basic has: mail", "Basic has: mail: daily", "Basic has: chat", "End."],
        ),
        (
            "1. See [the *guide*](http://x.org).\n2. Press <Enter> for 2*3*4.",
            ["See the guide.", "Press <Enter> for 2*3*4."],
        ),
        ("---\nowner: Jo\n---\n# A\n```\nx = 1\n```", ["owner: Jo", "A: x = 1"]),
        ("| Born | 1950 |\n|---|---|\n| Died | 1990 |", ["Born: 1950.", "Died: 1990."]),
        (
            "| Feature | Basic | Pro |\n|---|---|---|\n| SSO | no | yes |",
            ["Basic does not have SSO.", "Pro, SSO: yes."],
        ),
        (
            "| Land | Year | GDP |\n|-|-|-|\n| Peru | 2020 | 5 |\n| | 2021 | 6 |",
            [
                "Land Peru, Year: 2020.",
                "Land Peru, Year 2020, GDP: 5.",
                "Land Peru, Year: 2021.",
                "Land Peru, Year 2021, GDP: 6.",
            ],
        ),
    ],
)
def test_markdown_keeps_its_headings_lead_ins_and_headers(text, sentences):
    assert read(text) == sentences


def test_a_files_name_is_its_first_heading():
    assert read("Hi.\n# Team plan\nOne.\n# Price\nTwo.", "team plan") == [
        "team plan: Hi.",
        "Team plan: One.",
        "team plan > Price: Two.",
    ]


@pytest.mark.parametrize("write", [json.dumps, str, lambda value: value])
def test_a_json_value_keeps_its_keys_and_its_records_name(write):
    shop = {"products": [{"name": "Mixer", "details": {"price": "$9", "inStock": False, "colour": None}}, {"size": 2}]}
    assert read(write(shop)) == [
        "products Mixer, name: Mixer.",
        "products Mixer, price: $9.",
        "products Mixer does not have in Stock.",
        "products #2 size: 2.",
    ]


def test_a_label_deep_in_a_record_is_not_shown():
    assert read({"found": [{"text": "Owls hunt.", "label": "SUPPORTS"}]}) == ["found: Owls hunt."]


def test_each_context_is_a_page():
    found = given_sentences(["One. Two.", {"title": "Owl", "text": "Three.", "label": 1}, TABLE])
    assert [(*each.ref, each.title, each.text) for each in found[:4]] == [
        ("evidence#0", 0, "", "One."),
        ("evidence#0", 1, "", "Two."),
        ("evidence#1", 0, "Owl", "Three."),
        ("evidence#2", 0, "", CELLS[0]),
    ]


@pytest.mark.parametrize("text", ["One. Two.", "[1]", "- not a list", "{braces}"])
def test_a_plain_given_sentence_stays_whole(text):
    sentence = PageSentence(SentenceRef("evidence", 2), "", text)
    assert expand(sentence) == [sentence]


def test_a_given_table_is_opened():
    parts = expand(PageSentence(SentenceRef("evidence", 2), "Plans", TABLE))
    assert parts == [PageSentence(SentenceRef("evidence#2", n), "Plans", text) for n, text in enumerate(CELLS)]


def test_a_timetable_is_one_sentence_on_both_clocks():
    hours = {"Monday": "9:0-17:30", "Friday": "9:0-17:30", "Saturday": "12:0-0:0", "Sunday": "9:00-5:00"}
    assert [each.text for each in given_sentences({"hours": hours})] == [
        "hours: Monday, Friday 9:00 AM to 5:30 PM (9:00-17:30); Saturday 12:00 PM to 12:00 AM (12:00-0:00); "
        "Sunday 9:00-5:00."
    ]
