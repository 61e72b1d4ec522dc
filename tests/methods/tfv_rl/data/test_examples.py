from dataclasses import replace

import pytest

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS
from fv_harness.errors import Failure
from fv_harness.methods.tfv_rl.config import DecomposeConfig, PromptConfig
from fv_harness.methods.tfv_rl.data.examples import build_example, decompose, fault, quote
from fv_harness.methods.tfv_rl.data.filters import FactCheck
from fv_harness.methods.tfv_rl.data.soundness import agreeing_steps, distractors, mends
from fv_harness.models.endpoint_config import EndpointConfig
from fv_harness.training.teachers.base import DecomposedStep, Decomposition, FactLabel
from fv_harness.training.teachers.config import TeacherConfig
from fv_harness.training.teachers.loading import load_teacher
from tests.support.openai_server import Reply, material, obliging, openai_server
from tests.support.scripted import load_task

S, R, N = THREE_VERDICTS
RECORD = FactCheck("a", "Parks doubled.", R, tuple(f"Fact {n}." for n in range(8)), ("They fell.",), "false")
STEPS = Decomposition(
    ("Parks exist.", "They doubled."),
    (
        DecomposedStep("They exist.", (FactLabel(0, S),), (6, 1)),
        DecomposedStep("They fell.", (FactLabel(0, S), FactLabel(1, R)), (3,)),
        DecomposedStep("So it goes.", (), ()),
    ),
)


def example(record=RECORD, **settings):
    return build_example(record, STEPS, PromptConfig(**settings), half_true=True, teacher="a teacher")


def test_the_answer_has_labelled_steps_citations_and_the_verdict():
    assert example().completion == (
        "1. They exist. [SUPPORTS]\n2. They fell. [REFUTES]\n3. So it goes.\nSentences: 7, 4, 2\nVerdict: REFUTES"
    )


def test_citations_follow_the_sentences_when_fewer_are_shown():
    made = example(sentences=4)
    cited = made.completion.splitlines()[-2].removeprefix("Sentences: ").split(", ")
    assert len(made.evidence) == 4
    assert [made.evidence[int(number) - 1] for number in cited] == ["Fact 6.", "Fact 3."]


@pytest.mark.parametrize(
    ("given", "verdict", "mended"),
    [
        ([R, None], S, [S, None]),
        ([S, N, R], S, [S, None, None]),
        ([S, N, None], R, [S, R, None]),
        ([None, None], R, [None, R]),
        ([S, R], N, [S, N]),
        ([R, S], R, [R, S]),
    ],
)
def test_the_steps_labels_give_the_gold_verdict(given, verdict, mended):
    steps = Decomposition(("A.",), tuple(DecomposedStep("So.", (FactLabel(0, x),) * bool(x), ()) for x in given))
    assert [step.label for step in agreeing_steps(steps, verdict)] == mended
    assert mends(replace(RECORD, label=verdict), steps) == ["step_labels"] * (given != mended)


UNCITED = Decomposition(("A.",), (DecomposedStep("So.", (FactLabel(0, R),), ()),))


@pytest.mark.parametrize(
    ("changes", "cited", "reason"),
    [
        ({}, (), "no_citation"),
        ({"label": N}, (), None),
        ({"dataset": "fever", "thinking": ("Fact 5.", "Fact 2.")}, (6, 3), None),
        ({"dataset": "fever", "thinking": ("Fact 5.",), "label": N}, (), None),
        ({"dataset": "hover", "thinking": ("Fact 5.",), "label": N}, (6,), None),
        ({"dataset": "averitec", "evidence": ("Who? No answer could be found.", "Why? So.")}, (2,), None),
    ],
)
def test_what_the_teacher_does_not_cite_comes_from_the_gold_or_the_example_goes(changes, cited, reason):
    made = build_example(replace(RECORD, **changes), UNCITED, PromptConfig(), half_true=False, teacher="a teacher")
    assert (made.cited, fault(made, PromptConfig())) == (cited, reason)


@pytest.mark.parametrize("size", [{"budget": 450}, {"sentences": 2}])
def test_a_gold_set_is_shown_whole_however_little_room_there_is(size):
    gold = "Zebras graze on the plain all day.", "Yaks climb up the hill all night."
    evidence = (*(f"Parks doubled in the year {n}." for n in range(40)), *gold)
    record = replace(RECORD, dataset="fever", evidence=evidence, thinking=gold)
    made = build_example(record, quote(record, 2).decomposition, PromptConfig(**size), half_true=False, teacher="")
    first, second = made.cited
    assert f"[{first}] {gold[0]}\n[{second}] {gold[1]}" in made.prompt
    assert f"[REFUTES]\n2. [{first}] Zebras graze\n3. [{second}] Yaks climb\nSentences:" in made.completion


def test_a_record_whose_evidence_is_all_gold_gets_distractors():
    record = replace(RECORD, dataset="averitec", evidence=("Did parks double? No.",))
    peers = [record, *(replace(RECORD, evidence=(f"Parks {n}.", f"Buses {n}.")) for n in range(3))]
    added = distractors(record, UNCITED, peers)
    made = build_example(record, UNCITED, PromptConfig(), half_true=False, teacher="a teacher", distractors=added)
    assert (sorted(added), len(made.evidence)) == (["Parks 0.", "Parks 1.", "Parks 2."], 4)
    assert [made.evidence[number - 1] for number in made.cited] == list(record.evidence)
    assert distractors(RECORD, STEPS, peers) == []


def test_the_prompt_is_the_one_that_the_politifact_task_writes(real_data):
    benchmark = BENCHMARKS["politifact"]
    split = benchmark.load_split()
    read, written = benchmark.document_reader(split), set()
    for claim in split.claims[:20]:
        evidence = tuple(text for _, text in read(claim.pages[0]).lines)
        record = replace(RECORD, claim=claim.text, speaker=claim.speaker, evidence=evidence)
        written.add(build_example(record, UNCITED, PromptConfig(), half_true=True, teacher="a teacher").prompt)
    assert written <= {doc["prompt"] for doc in load_task("politifact_fv").eval_docs}


@pytest.mark.parametrize(("scores", "attempts"), [([0.9], 1), ([0.8, 0.81], 2), ([0.1, 0.2, 0.3], 3)])
def test_a_decomposition_is_redone_with_its_review_until_it_exceeds_theta(tmp_path, scores, attempts):
    def answer(request):
        if "steps" in (given := material(request)):
            done = int(given["steps"][0])
            return Reply({"feedback": f"Fault {done}.", "consistency": scores[done]})
        step = {"text": str(len(given["earlier_faults"])), "labels": [], "evidence": []}
        return Reply({"facts": ["A."], "steps": [step]})

    with openai_server(answer=answer) as server:
        teacher = load_teacher(TeacherConfig(endpoint=EndpointConfig(server.base_url, "big"), cache=tmp_path))
        (result,) = decompose([RECORD], teacher, DecomposeConfig())
    assert (result.consistency, result.attempts, len(server.requests)) == (scores[-1], attempts, 2 * attempts)
    assert material(server.requests[-2])["earlier_faults"] == [f"Fault {n}." for n in range(attempts - 1)]


def test_a_failed_review_is_a_failure_and_not_a_low_score(tmp_path):
    def answer(request):
        given = material(request)
        return Reply("No.", status=400) if "steps" in given and given["claim"] == RECORD.claim else obliging(request)

    with openai_server(answer=answer) as server:
        teacher = load_teacher(TeacherConfig(endpoint=EndpointConfig(server.base_url, "big"), cache=tmp_path))
        failed, passed = decompose([RECORD, replace(RECORD, claim="Other.")], teacher, DecomposeConfig())
    assert isinstance(failed, Failure)
    assert passed.consistency == 0.9
