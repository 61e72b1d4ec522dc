import hashlib

import pytest

from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.errors import FvError
from fv_harness.prompts.prompt import build_prompt
from fv_harness.prompts.template import PromptTemplate

EVIDENCE = [
    PageSentence(SentenceRef("Owl_(bird)", 3), "Owl", "They\nhunt <mice>."),
    PageSentence(SentenceRef("b", 0), "", "{{ claim }}"),
]
LINES = "[1] Owl: They hunt <mice>.\n[2] {{ claim }}"


@pytest.fixture
def template(tmp_path):
    def load(source):
        (tmp_path / "mine.jinja").write_bytes(source.encode())
        return PromptTemplate(tmp_path / "mine.jinja")

    return load


@pytest.mark.parametrize(
    ("source", "evidence", "text"),
    [
        ("{{ evidence }}", EVIDENCE, LINES),
        ("{{ evidence }}", [], "(none found)"),
        ("{{ evidence[:1] }}", EVIDENCE, "[1] Owl: They hunt <mice>."),
        ("{% for sentence in evidence %}{{ sentence }}\n{% endfor %}", EVIDENCE, LINES + "\n"),
        (
            "{% for s in evidence %}{{ s.number }}|{{ s.title }}|{{ s.text }}|{{ s.page }}|{{ s.line }};{% endfor %}",
            EVIDENCE,
            "1|Owl|They hunt <mice>.|Owl_(bird)|3;2||{{ claim }}|b|0;",
        ),
        ("{{ evidence }}{% if evidence %}x{% endif %}{% for s in evidence %}x{% endfor %}{{ speaker }}", None, ""),
        ("", None, ""),
    ],
)
def test_a_template_shows_the_claim_and_the_evidence_as_text(template, source, evidence, text):
    prompt = template(source + "{{ claim }}").build("{{ 1 }} &\nmore", evidence)
    assert (prompt.text, prompt.evidence) == (text + "{{ 1 }} & more", tuple(evidence or ()))


def test_a_file_saved_on_windows_gives_the_same_prompt_and_its_own_hash(template):
    source = "\ufeff{{ speaker }}:\r\n{{ claim }}\r\n"
    loaded = template(source)
    assert loaded.build("Owls hunt.", None, speaker="Ada").text == "Ada:\nOwls hunt."
    assert (loaded.name, loaded.sha256) == ("mine.jinja", hashlib.sha256(source.encode()).hexdigest())


def test_our_prompt_as_a_template_is_cut_as_ours_is(template):
    source = build_prompt("{{ claim }}", []).text.replace("(none found)", "{{ evidence }}") + "\n"
    evidence = [PageSentence(SentenceRef("Page", n), "Page", f"Item {n} was filed late that year.") for n in range(200)]
    ours = build_prompt("Item 199 is late.", evidence, budget=500)
    assert ours.left_out
    assert template(source).build("Item 199 is late.", evidence, budget=500) == ours


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ claim }}\n{{ evidence }", "line 2: not valid Jinja"),
        ("{{ claim }}\n\n{{ evidence | shout }}", "line 3: .*shout"),
        ("{{ claim }} {{ evidence }} {% if false %}{{ label }}{% endif %}", "uses label"),
        ("{claim} {{ evidence }}", "never shows the claim"),
        ("{{ claim }}", "never shows the evidence"),
        ("{{ claim }} {{ evidence[0].label }}", "no attribute 'label'"),
        ("{{ claim.__class__ }} {{ evidence }}", "unsafe"),
        ("{{ claim + 1 }} {{ evidence }}", "fails on the claim 'Owls hunt.'"),
    ],
)
def test_a_faulty_template_gets_one_line(template, source, cause):
    with pytest.raises(FvError, match=f"mine.jinja.*{cause}") as raised:
        template(source).build("Owls hunt.", EVIDENCE)
    assert "\n" not in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FvError, match=r"Cannot read .*absent"):
        PromptTemplate(tmp_path / "absent")
