from contextlib import suppress

import pytest

from fv_harness.claims import PageSentence, SentenceRef
from fv_harness.errors import FvError
from fv_harness.models.identity import Identity
from fv_harness.runs.answers import Answers, question_key
from fv_harness.verifiers.protocol import Question

pytestmark = pytest.mark.usefixtures("data_dir")


def opened(*, resume=True, limit=1, code="a"):
    return Answers(Identity(kind="mine", settings={"limit": limit, "code": code}), resume=resume, how="Resume")


def interrupted(answers, asked="abcdef", **options):
    with suppress(KeyboardInterrupt), opened(**options) as kept:
        kept.find(asked)
        for key, answer in answers.items():
            kept.add(key, answer)
        raise KeyboardInterrupt


def found(keys="abcdef", **options):
    """Looks, and leaves all as it was."""
    kept = opened(**options)
    answers = kept.find(keys)
    kept._path.unlink(missing_ok=True)
    kept.close()
    return answers


def files(data_dir):
    return sorted((data_dir.parent / "cache" / "unfinished").rglob("*.*"))


def test_answers_go_by_claim_and_settings_but_outlive_a_change_of_code(caplog):
    interrupted({"a": 1, "b": [2]})
    assert found("bcx") == {"b": [2]}
    assert found(limit=2) == found(resume=False) == {}
    assert found(code="mended") == {"a": 1, "b": [2]}
    assert "Its code has changed" in caplog.text


def test_a_key_holds_all_that_the_verifier_gets_and_no_id():
    sentence = PageSentence(SentenceRef("Owl", 0), "Owl", "Owls hunt.")
    others = [
        *(Question(1, "A", evidence) for evidence in (None, [], [sentence])),
        *(Question(1, "A", None, **more) for more in ({"speaker": "B"}, {"is_answer": True}, {"in_reply_to": "B"})),
    ]
    assert len({*map(question_key, others), question_key(others[0], by_page=True)}) == 7
    assert question_key(others[0]) == question_key(Question("pos-1", "A", None))


def test_a_file_that_is_cut_at_any_byte_gives_whole_answers_only(data_dir):
    answers = {"a": 123, "b": {"verdict": "é"}}
    interrupted(answers)
    (path,) = files(data_dir)
    whole, counts = path.read_bytes(), []
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        left = found()
        assert left.items() <= answers.items()
        counts.append(len(left))
    assert counts == sorted(counts)
    assert set(counts) == {0, 1, 2}


def test_answers_stay_until_the_run_is_saved(data_dir):
    interrupted({"a": 1})
    with pytest.raises(FvError, match=r"Broken\. The 2 finished answers are kept\. Resume\."), opened() as kept:
        kept.find("ab")
        kept.add("b", 2)
        raise FvError("Broken.")
    with opened() as kept:
        assert kept.find("ab") == {"a": 1, "b": 2}
    kept.finish()
    assert files(data_dir) == []


@pytest.mark.parametrize(
    ("afresh", "code", "resumed"),
    [
        ({}, "a", {"a": 1, "b": 2}),
        ({"a": 1}, "a", {"a": 1, "b": 2}),
        ({"a": 9}, "a", {"a": 9}),
        ({"a": 1}, "b", {"a": 1}),
    ],
)
def test_answers_that_were_set_aside_are_resumed_only_if_nothing_has_changed(afresh, code, resumed, caplog):
    interrupted({"a": 1, "b": 2})
    interrupted(afresh, resume=False, code=code)
    assert "left 2 answers, which are set aside" in caplog.text
    assert found(code=code) == resumed


def test_a_saved_run_deletes_no_answer_that_it_did_not_use(data_dir):
    interrupted({"a": 1, "b": 2, "c": 3})
    for resume in (False, True):
        short = opened(resume=resume)
        short.find("a")
        short.finish()
    assert len(found()) == 3
    whole = opened(resume=False)
    whole.find("abcdef")
    whole.finish()
    (aside,) = files(data_dir)
    assert (found(), aside.parent.name) == ({}, "set_aside")
    aside.rename(aside.parent.parent / aside.name)
    assert len(found()) == 3


def test_a_process_that_finishes_for_others_keeps_what_they_set_aside(data_dir):
    interrupted({"a": 1, "b": 2})
    interrupted({"a": 1, "b": 2}, resume=False)
    last = opened()
    last.find("ab")
    last.finish()
    assert [path.parent.name for path in files(data_dir)] == ["set_aside"]


def test_two_runs_at_once_neither_mix_nor_delete_each_others_answers():
    interrupted({"a": 1})
    first = opened()
    first.find("abc")
    first.add("b", 2)
    second = opened()
    assert second.find("abc") == {"a": 1}
    second.add("b", 9)
    second.finish()
    first.close()
    assert found() == {"a": 1, "b": 2}
