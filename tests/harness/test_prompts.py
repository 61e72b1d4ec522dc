"""The real prompts give no label away, and fit a small model's window."""

import itertools
import re

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from transformers import AutoTokenizer

from fv_harness.claims import Verdict
from fv_harness.prompts.prompt import ANSWER_TOKENS
from tests.support.files import fever_claim, write_fever
from tests.support.scripted import Scripted, answer, evaluate, load_task

PAGES = {f"Page_{n}": f"0\tOwls hunt mouse{n} .\n1\tThey nest in barn{n} ." for n in range(12)}


@pytest.fixture(scope="module")
def fever_docs(real_data):
    return list(load_task("fever_fv").eval_docs)


def shape(prompt):
    """The count, the markup, and the order in which titles and lengths come: nothing of the meaning."""
    lines = re.findall(r"^\[\d+\] (.*)", prompt, re.MULTILINE)
    titles = [line.partition(": ")[0] for line in lines]
    by_length = [*np.argsort([len(line) for line in lines]), *[-1] * 10][:10]
    runs = sum(a == b for a, b in itertools.pairwise(titles))
    pairs = sum(titles.count(title) - 1 for title in titles)
    clustering = runs - pairs / max(len(titles), 1)
    in_order = titles == sorted(titles)
    return [len(lines), prompt.count("\n"), sum(": " in line for line in lines), in_order, clustering > 0, *by_length]


def accuracy_from_shape(prompts, docs):
    forest = RandomForestClassifier(60, min_samples_leaf=5, random_state=0)
    return cross_val_score(forest, list(map(shape, prompts)), [doc["gold"]["label"] for doc in docs], cv=3).mean()


def test_the_shape_of_a_fever_prompt_says_nothing_of_its_label(fever_docs):
    prompts = [doc["prompt"] for doc in fever_docs]
    accuracy = accuracy_from_shape(prompts, fever_docs)
    print(f"accuracy from shape: {accuracy:.4f}")
    assert abs(accuracy - 1 / 3) < 0.027  # three standard errors
    leaky = [
        re.sub(r"\[10\].*\n", "", doc["prompt"]) if not doc["gold"]["evidence"] else doc["prompt"] for doc in fever_docs
    ]
    assert accuracy_from_shape(leaky, fever_docs) > 0.6


def test_fever_shows_ten_sentences_with_one_whole_gold_set_anywhere_among_them(fever_docs):
    places = []
    for doc in fever_docs:
        shown = [(sentence["page"], sentence["line"]) for sentence in doc["evidence"]]
        sets = [set(refs) for refs in doc["gold"]["evidence"]]
        gold = set().union(*sets) & set(shown)
        assert len(set(shown)) == max(10, len(gold))
        assert gold in (sets or [set()])
        places += map(shown.index, gold)
    assert np.bincount(places)[:10] / len(places) == pytest.approx([0.1] * 10, abs=0.025)


def test_a_claim_that_matches_nothing_still_gets_ten_sentences(data_dir):
    write_fever(data_dir, [fever_claim(1, "Zzz.")], PAGES)
    assert len(load_task("fever_fv").eval_docs[0]["evidence"]) == 10


@pytest.mark.parametrize("task", ["fever_fv_open", "fever_fv_open_mc", "fever_fv_closed"])
def test_a_model_gets_the_same_request_whatever_the_gold(data_dir, task):
    seen = []
    for gold in [("SUPPORTS", [("Page_1", 0)]), ("REFUTES", [("Page_9", 1)]), ("NOT ENOUGH INFO",)]:
        write_fever(data_dir, [fever_claim(1, "Owls hunt.", *gold)], PAGES)
        model = Scripted(lambda _: answer(Verdict.SUPPORTS))
        evaluate(task, model)
        seen.append([(request.args, request.doc) for request in model.requests])
    assert seen[0] == seen[1] == seen[2]


def test_no_politifact_prompt_states_a_rating(real_data):
    docs = {doc["id"]: doc for doc in load_task("politifact_fv", fv_budget=30_000).eval_docs}
    rating = re.compile(r"(?i:\bwe rate\b|pants on fire|\brated? .{0,40}\b(true|false)\b)|(Mostly|Half) (True|False)")
    assert len(docs) == 200
    assert [key for key, doc in docs.items() if rating.search(doc["prompt"].partition("\nCheck the claim ")[0])] == []
    assert [sentence["line"] for sentence in docs[17788]["evidence"]][8:10] == [8, 10]
    assert "half true" in docs[17788]["prompt"]


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_every_prompt_leaves_room_for_the_answer_in_2048_tokens(fever_docs, model):
    tokenizer = AutoTokenizer.from_pretrained(model)
    others = [doc for task in ("scifact_fv", "politifact_fv", "hover_4hop") for doc in load_task(task).eval_docs]
    chats = [[{"role": "user", "content": doc["prompt"]}] for doc in fever_docs + others]
    longest = max(map(len, tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]))
    assert longest + ANSWER_TOKENS < 2048
