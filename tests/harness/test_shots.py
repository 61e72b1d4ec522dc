"""`--num_fewshot`: which claims are shown solved, in what form, and what the run then says."""

import json
import re
import shlex
import sys
from collections import Counter

import pytest
from lm_eval.__main__ import cli_evaluate

import fv_harness
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import Verdict, letters_and_digits
from fv_harness.errors import FvError
from fv_harness.prompts.answer import parse_answer
from fv_harness.prompts.prompt import CHOICES, count_tokens
from fv_harness.runs.command import command
from fv_harness.runs.reading import load_run, read_runs
from tests.support.files import fever_claim, fv, fv_error, write_fever, write_jsonl
from tests.support.openai_server import Reply, openai_server
from tests.support.processes import BIN, run
from tests.support.runs import log_run, markdown_report
from tests.support.scripted import Answers, Scripted, evaluate

NEXT = "\n\nNext claim.\n\n"
LABELS = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO")
PAGES = {f"Page_{n}": f"0\tOwls hunt mouse{n} .\n1\tThey nest in barn{n} ." for n in range(40)}


def owl_claim(number, text=None, page=None):
    gold = [] if number % 3 == 2 else [[(f"Page_{number if page is None else page}", 0)]]
    return fever_claim(number, text or f"Owls hunt mouse{number}.", LABELS[number % 3], *gold)


@pytest.fixture
def owls(data_dir):
    """Claims 0 to 5 are scored, and 9 to 38 are for training."""
    write_fever(data_dir, list(map(owl_claim, range(6))), PAGES)
    return write_jsonl(data_dir / "fever" / "train.jsonl", list(map(owl_claim, range(9, 39))))


def agreeing(request):
    return Verdict.SUPPORTS if request.request_type == "loglikelihood" else "Verdict: SUPPORTS"


class Chatting(Scripted):
    tokenizer_name = "chat"

    def apply_chat_template(self, chat, add_generation_prompt=True):
        return json.dumps(chat)

    def chat_template(self, _):
        return "json"


def ask(task, count, metadata=None, model=None, **arguments):
    """The distinct prompts, and the provenance."""
    model = model or Scripted(agreeing)
    results = evaluate(task, model, metadata, num_fewshot=count, **arguments)
    prompts = list(dict.fromkeys(request.args[0] for request in model.requests))
    return prompts, results["configs"][task]["metadata"]["provenance"]


@pytest.mark.parametrize(
    ("task", "count"),
    [
        ("fever_fv", 5),
        ("fever_fv_open_mc", 4),
        ("fever_fv_closed", 16),
        ("hover_4hop", 4),
        ("hover_fv_closed_mc", 5),
        ("scifact_fv_open", 3),
        ("scifact_fv_test", 3),
        ("politifact_fv", 3),
        ("ragtruth_fv", 2),
    ],
)
def test_real_solved_claims_fit_are_mixed_and_read_back_as_their_gold(real_data, task, count):
    prompts, used = ask(task, count, limit=3)
    benchmark = BENCHMARKS[used["benchmark"]]
    split = benchmark.load_split("train")
    by_id, read = {claim.id: claim for claim in split.claims}, benchmark.document_reader(split)
    shots = [by_id[each] for each in used["shot_ids"]]
    assert used["budget"] == (benchmark.prompt_budget or 1600)
    assert all(count_tokens(prompt.removesuffix("Answer:")) <= used["budget"] for prompt in prompts)
    (solved,) = {tuple(prompt.split(NEXT)[:-1]) for prompt in prompts}
    assert len(solved) == count
    assert "Oak" not in prompts[0]
    labels = Counter(benchmark.labels[shot.label] for shot in shots)
    assert len(labels) == len(set(benchmark.labels.values()))
    assert max(labels.values()) - min(labels.values()) <= 1
    scored = benchmark.load_split(used["split"]).claims
    assert {page for claim in scored for page in claim.pages}.isdisjoint(page for each in shots for page in each.pages)
    for shot, text in zip(shots, solved, strict=True):
        problem, _, reply = text.rpartition("Answer:")
        assert letters_and_digits(shot.text) in letters_and_digits(problem)
        answer = parse_answer(reply, shot.text, two_way=benchmark.two_way)
        verdict = CHOICES[reply.strip()] if task.endswith("_mc") else answer.verdict
        assert benchmark.labels[verdict] == benchmark.labels[shot.label]
        assert not (benchmark.two_way and "REFUTES" in text)
        lines = re.findall(r"(?m)^\[\d+\] (.*)", problem)
        if shot.is_answer:
            assert len(lines) == sum(len(read(page).sentences) for page in shot.pages)
        elif "_closed" in task:
            assert "evidence" not in problem.partition("Claim:")[0].lower()
        elif not task.endswith("_mc"):
            cited = [letters_and_digits(lines[number - 1]) for number in answer.cited]
            sets = [
                [dict(read(page).lines).get(line, "?!") for page, line in refs if read(page)] for refs in shot.evidence
            ]
            assert len(cited) < len(lines)
            assert any(
                len(gold) == len(cited) and all(any(c.endswith(letters_and_digits(g)) for c in cited) for g in gold)
                for gold in sets or [[]]
            )


def test_the_seed_alone_decides_the_shots_and_zero_shots_is_the_usual_prompt(owls):
    first, used = ask("fever_fv", 3)
    assert used["shots"] == {"count": 3, "seed": 1234, "as_turns": False}
    assert ask("fever_fv", 3, limit=2, random_seed=5)[0] == first[:2]
    assert ask("fever_fv", 3, fewshot_random_seed=None)[0] == first
    assert ask("fever_fv", 3, fewshot_random_seed=0)[1]["shot_ids"] != used["shot_ids"]
    usual, used = ask("fever_fv", None)
    assert ask("fever_fv", 0)[0] == usual
    assert "Oaks bear cones." in usual[0]
    assert not any(key.startswith("shot") for key in used)


def test_no_copy_of_a_scored_claim_and_none_on_its_page_is_shown_even_if_it_does_not_run(owls):
    copies = [owl_claim(number, f"OWLS  hunt 'mouse{number % 6}'") for number in range(9, 21)]
    neighbours = [owl_claim(number, page=number % 3) for number in range(21, 33) if number % 3 < 2]
    write_jsonl(owls, [*copies, *neighbours, *map(owl_claim, (33, 34, 35))])
    for seed in range(3):
        assert sorted(ask("fever_fv_closed", 3, limit=1, fewshot_random_seed=seed)[1]["shot_ids"]) == [33, 34, 35]
    with pytest.raises(FvError, match=r"too few .* claims in FEVER's train split"):
        ask("fever_fv_closed", 4)


@pytest.mark.parametrize("selection", [{"limit": 18}, {"samples": {"fever_fv_closed": list(range(12, 30))}}])
def test_where_the_training_split_is_scored_the_shots_are_claims_that_do_not_run(owls, selection):
    results = evaluate("fever_fv_closed", agreeing, {"fv_split": "train"}, num_fewshot=6, **selection)
    shots = results["configs"]["fever_fv_closed"]["metadata"]["provenance"]["shot_ids"]
    assert len({*shots, *(sample["doc"]["id"] for sample in results["samples"]["fever_fv_closed"])}) == 24
    with pytest.raises(FvError, match="fewer claims with --limit"):
        ask("fever_fv_closed", 1, {"fv_split": "train"})


def test_a_model_gets_the_same_request_whatever_the_scored_claims_gold(owls, data_dir):
    seen = []
    for gold in [("SUPPORTS", [("Page_1", 0)]), ("REFUTES", [("Page_2", 1)]), ("NOT ENOUGH INFO",)]:
        write_fever(data_dir, [fever_claim(1, "Owls hunt.", *gold)], PAGES)
        evaluate("fever_fv_open", model := Scripted(agreeing), num_fewshot=3)
        seen.append([(request.args, request.doc) for request in model.requests])
    assert seen[0] == seen[1] == seen[2]


def test_what_cannot_have_shots_is_refused_in_one_line_before_anything_is_asked(owls, tmp_path):
    own = {"fv_claims": str(write_jsonl(tmp_path / "own.jsonl", [{"claim": "Owls hunt.", "label": "true"}]))}
    for tasks, count, metadata, message in [
        ("fever_fv_closed,fv_sample_closed", 2, {}, "The sample: there is no training split"),
        ("fv_custom_closed", 2, own, "Your own claims: there is no training split"),
        ("fever_fv_closed", -1, {}, "from 0 up"),
        ("fever_fv", 20, {}, "Lower it, or raise fv_budget"),
    ]:
        with pytest.raises(FvError, match=message) as error:
            evaluate(tasks, model := Scripted(agreeing), metadata, num_fewshot=count)
        assert "\n" not in str(error.value)
        assert not model.requests
    assert len(ask("fever_fv", 20, {"fv_budget": 4000})[1]["shot_ids"]) == 20


def test_a_verifier_refuses_shots(owls):
    verifier = Answers(lambda *_: {"verdict": "SUPPORTS"})
    with pytest.raises(FvError, match="A verifier reads no prompt"):
        fv_harness.evaluate(verifier, "fever_fv", num_fewshot=3)
    assert not verifier.calls


@pytest.mark.parametrize("task", ["fever_fv", "fever_fv_mc"])
def test_a_chat_gets_the_same_words_as_turns_or_in_one_message(owls, task):
    (plain,), _ = ask(task, 2, limit=1)
    chat = {"apply_chat_template": True, "system_instruction": "Be brief.", "limit": 1}
    (turns,), used = ask(task, 2, model=Chatting(agreeing), **chat)
    (whole,), other = ask(task, 2, model=Chatting(agreeing), fewshot_as_multiturn=False, **chat)
    cue = ["assistant"] * task.endswith("_mc")
    assert [each["role"] for each in json.loads(turns)] == ["system", *["user", "assistant"] * 2, "user", *cue]
    assert [each["role"] for each in json.loads(whole)] == ["system", "user", *cue]
    assert "".join(each["content"] for each in json.loads(turns)[1:]) == plain.replace(NEXT, "")
    assert "".join(each["content"] for each in json.loads(whole)[1:]) == plain
    assert (used["shots"]["as_turns"], other["shots"]["as_turns"]) == (True, False)


def test_a_template_writes_the_shots_too_and_a_model_that_runs_on_is_read_at_its_first_answer(owls, tmp_path):
    (tmp_path / "mine.jinja").write_text("{{ evidence }}\nIs this true? {{ claim }}\n")
    metadata = {"fv_prompt": str(tmp_path / "mine.jinja"), "fv_sentences": 2}
    (prompt,), _ = ask("fever_fv", 2, metadata, limit=1)
    problem = r"\[1\] .*\n\[2\] .*\nIs this true\? .*"
    assert re.fullmatch(rf"({problem}\nSentences: (\d|none)\nVerdict: [A-Z ]+{NEXT}){{2}}{problem}", prompt)
    assert re.fullmatch(
        rf"({problem} Answer: [ABC]{NEXT}){{2}}{problem} Answer:", ask("fever_fv_mc", 2, metadata)[0][0]
    )

    def running_on(request):
        return (
            f"Sentences: 1\nVerdict: SUPPORTS{NEXT}[1] It is.\nIs this true? It is not.\nSentences: 2\nVerdict: REFUTES"
        )

    samples = evaluate("fever_fv", running_on, metadata, num_fewshot=2)["samples"]["fever_fv"]
    assert {sample["doc"]["prediction"]["verdict"] for sample in samples} == {"SUPPORTS"}


def test_other_shots_share_no_cached_answers(owls, tmp_path):
    def asked(count, seed):
        cached = {"use_cache": str(tmp_path / "answers"), "fewshot_random_seed": seed, "cache_requests": True}
        return len(ask("fever_fv_closed", count, **cached)[0])

    assert [asked(3, 1), asked(3, 1), asked(3, 2), asked(2, 1), asked(0, 1)] == [6, 0, 6, 6, 6]


def test_other_shots_make_another_system_even_in_one_folder(owls, tmp_path, capsys, caplog):
    def log(folder, task, count, seed=1):
        return log_run(tmp_path / folder, task, agreeing, num_fewshot=count, fewshot_random_seed=seed)

    for count, seed in [(0, 1), (2, 1), (3, 1), (3, 2)]:
        together = log("together", "fever_fv", count, seed)
    assert [each.label for each in read_runs([together])] == [
        "scripted",
        "scripted (2-shot, few-shot seed 1)",
        "scripted (3-shot, few-shot seed 1)",
        "scripted (3-shot, few-shot seed 2)",
    ]
    one, two, fewer = log("one", "fever_fv", 3), log("two", "fever_fv", 3, 2), log("fewer", "fever_fv", 2)
    assert "Gain over" in markdown_report(one, log("closed", "fever_fv_closed", 3))
    text = markdown_report(one, log("bare", "fever_fv_closed", 0))
    assert "Gain over" not in text
    assert "they differ in --num_fewshot" in caplog.text
    assert all(words in text for words in ("3-shot", "solved claims from train.jsonl", "Shown solved: training claims"))
    fv(capsys, "report", "--seeds", "mine", one, two, "--out", tmp_path / "seeds.md")
    assert "2 seeds" in (text := (tmp_path / "seeds.md").read_text())
    assert "different options" not in text
    assert "not repeats of mine" in fv_error(
        capsys, "report", "--seeds", "mine", one, fewer, "--out", tmp_path / "x.md"
    )


def test_hovers_hops_are_pooled_under_shots(real_data, tmp_path):
    folder = log_run(tmp_path / "run", "hover_closed", agreeing, metadata={"fv_split": "train"}, num_fewshot=2, limit=4)
    (pooled,) = load_run(folder).evaluations
    assert len(pooled.cases) == 12
    shots = {each for part in pooled.parts for each in part.task.provenance.shot_ids}
    assert shots.isdisjoint(case.claim.id for case in pooled.cases)


def test_the_real_command_shows_shots_to_a_chat_server_and_its_record_repeats_it(owls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with openai_server(answer=lambda _: Reply("Sentences: 1\nVerdict: SUPPORTS")) as server:
        address = f"base_url={server.base_url}/chat/completions"
        flags = "--tasks fever_fv --num_fewshot 3 --seed 7 --apply_chat_template --fewshot_as_multiturn false --limit 2"
        model = f"--model local-chat-completions --model_args model=m,{address}"
        printed = run(BIN / "lm_eval", *f"{flags} {model} --log_samples --output_path first".split()).stdout
        assert re.search(r"3-shot, few-shot seed 7\)\| *4\|none *\| *3\|", printed)
        (first,) = load_run("first").evaluations
        monkeypatch.setattr(sys, "argv", shlex.split(command(first).replace("base_url=...", address)))
        cli_evaluate()
    chats = [request["messages"] for request in server.requests]
    assert chats[:2] == chats[2:]
    assert [chat[0]["content"].count(NEXT) for chat in chats] == [3] * 4
    (again,) = load_run("runs/again").evaluations
    assert (again.task.conditions, again.task.model) == (first.task.conditions, first.task.model)
