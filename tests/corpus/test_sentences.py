import pytest
from hypothesis import given
from hypothesis import strategies as st

from fv_harness.corpus.sentences import sentence_spans, split_sentences

SENTENCES = ["Dr. Ames lives in St. Ives.", "She was born in 1984."]


@given(
    st.lists(
        st.sampled_from(
            [*SENTENCES, "...", "(a)", "1.", '"Hi!"', "∯ȸ♨", "\n", "\n- ", "\n# ", "!)" * 20, "a.[1]", "go.The end"]
        ),
        max_size=12,
    )
)
def test_splitting_loses_no_text(parts):
    text = " ".join(parts)
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
    assert [" ".join(text[start:end].split()) for start, end in sentence_spans(text)] == split_sentences(text)


def test_a_long_paragraph_is_cut_only_between_sentences():
    assert split_sentences(" ".join(SENTENCES * 150)) == SENTENCES * 150


@pytest.mark.parametrize(
    "sentences",
    [
        ["Owls hunt by ear, as shown by Lee et al.[101, 102, 103, 104, 105, 106, 107, 108, 109, 110] and others."],
        ["Sales rose in the '90s.", "The mill moved to Tarvik.", "It closed in 2004.", "Its owners' house stands."],
        ["Gov. Ames praised Roe v. Wade.[1]", "She won.[2][3]"],
        ["Owls hunt" + "!" * 200_000, "They eat mice."],
    ],
)
def test_citations_apostrophes_and_runs_of_marks_do_not_mislead(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "blocks",
    [
        ["## Owls", "Owls eat:", "- mice", "- voles that live in\n  Norway", "That is all."],
        ["**Owls**", "1. They hunt", "2) They hoot", "| a | b |", "| c | d |"],
        ["Overview", "The owl was first described in a book by\nLinnaeus, who was at that time aged\n51."],
    ],
)
def test_headings_and_items_stand_apart_and_wrapped_lines_are_joined(blocks):
    assert split_sentences("\n".join(blocks)) == [" ".join(block.split()) for block in blocks]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Owls need vitamin A.", "Mice need vitamin C.", "The drug was given at 5 mg.", "Nurses gave it."],
        ["He fought in World War I.", "Germany lost.", "It shuts at 5 p.m.", "Visitors must leave."],
        ["She joined Acme Inc.", "Sales rose in the U.S.", "They fell elsewhere."],
        ["J. K. Rowling met John F. Kennedy and Acme Inc. CEO Jo Lee at 5 p.m. Monday."],
        ["It is a book, e.g. The Hobbit, that uses torch.Tensor and E. coli."],
    ],
)
def test_a_letter_or_an_abbreviation_may_end_a_sentence(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Owls hunt at night\nOwls eat only plants\nThe oak is a tree", 3),
        ("The museum opened in 1987 in the old port\nChildren under six enter free on all days", 2),
        ("The museum opened in 1987 in the old port of\nHull, where it stands to this day.", 1),
        ("Cook it until it is done.Then serve it.", 2),
    ],
)
def test_lines_without_full_stops_and_stops_without_spaces(text, count):
    assert len(split_sentences(text)) == count
