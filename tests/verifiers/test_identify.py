import functools
import io
import json
import re
import sqlite3
import sys
import threading
from dataclasses import make_dataclass
from types import SimpleNamespace
from typing import NamedTuple

import huggingface_hub
import numpy as np
import pandas as pd
import pydantic
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModel, AutoModelForSequenceClassification

import fv_harness as fv
from fv_harness.verifiers.identify import CODE, answering, identify
from fv_harness.verifiers.loading import make_users_verifier
from tests.support.processes import run
from tests.support.tiny_encoders import save_tiny_nli
from tests.support.tiny_mrr_fv import save_tiny_mrr_fv
from tests.support.tiny_qwen import save_tiny_qwen, save_tiny_tfv_rl

SECRET = "sk-0123456789abcdefghij"


class Holder:
    def __init__(self, **fields):
        vars(self).update(fields)

    def verify(self, claims, evidence):
        return [{"verdict": None} for _ in claims]


class Slotted:
    __slots__ = ("_limit",)
    verify = Holder.verify

    def __init__(self, limit):
        self._limit = limit


class Tupled(NamedTuple):
    limit: int

    def verify(self, claims, evidence): ...


class Forgetful(Holder):
    def __getstate__(self):
        return {}


class Checked(pydantic.BaseModel):
    limit: int

    def verify(self, claims, evidence): ...


def closing_over(limit):
    class Local:
        def verify(self, claims, evidence):
            return [limit]

    return Local()


def key(verifier):
    return identify(verifier).key


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Holder(limit=n),
        lambda n: Holder(_limit=n / 3),
        lambda n: Holder(key=f"field {n}"),
        lambda n: Holder(code=n),
        lambda n: Holder(sep_token=f"<{n}>"),
        lambda n: Holder(prompt="long " * 99 + str(n)),
        lambda n: Holder(options={"deep": [{"er": {n, "a"}}]}),
        lambda n: Holder(inner=Holder(limit=n)),
        lambda n: Holder(rule=lambda claim: n),
        lambda n: Holder(rule=[lambda claim: 1, lambda claim: 2][n]),
        lambda n: Holder(rule=functools.partial(max, n)),
        lambda n: Holder(rule=Holder(limit=n).verify),
        lambda n: Holder(pattern=re.compile(str(n))),
        lambda n: Holder(weights=np.eye(300) * n),
        lambda n: Holder(weights=torch.arange(99_999) == 7 + n * 99_999),
        lambda n: Holder(guarded=Holder(lock=threading.Lock(), limit=n)),
        lambda n: Holder(inner=Forgetful(limit=n)),
        lambda n: Holder(rule=functools.cache(lambda claim: n)),
        lambda n: SimpleNamespace(verify=lambda claims, evidence: n),
        lambda n: Holder(rules=dict(sorted({"not": "REFUTES", "is": "SUPPORTS"}.items(), reverse=n))),
        lambda n: Holder(weights={"password": n}),
        lambda n: Holder(facts=io.StringIO(str(n))),
        lambda n: Holder(facts=dict.fromkeys(range(9999), n)),
        lambda n: Holder(rows=torch.arange(99_999.0).view(-1, 813)[[n, 1 - n, *range(2, 123)]]),
        lambda n: Holder(words=TfidfVectorizer(stop_words=["the"]).fit([f"the owl{n}"])),
        lambda n: Holder(inner=make_dataclass("Inner", ["limit"], slots=True)(n)),
        lambda n: Holder(table=pd.DataFrame({"word": ["owl"], "weight": [n]})),
        lambda n: Checked(limit=n),
        Tupled,
        Slotted,
        closing_over,
    ],
)
def test_a_users_object_is_known_by_all_that_it_holds(make):
    assert key(make(0)) == key(make(0)) != key(make(1))
    assert identify(make(0)).instance is None


def test_plain_settings_are_shown_and_no_secret_is(monkeypatch):
    import openai

    monkeypatch.setenv("MY_TOKEN", "hunter2")

    def make(secret):
        client = openai.OpenAI(api_key=secret, base_url="http://localhost:1/v1")
        return Holder(limit=3, api_key=secret, client=client, options={"password": secret, "mode": "strict"})

    options = '{"password": null, "mode": "strict"}'
    assert key(make(SECRET)) == key(make("another"))
    assert identify(make(SECRET)).settings.items() >= {"limit": 3, "options": options}.items()
    hidden = Holder(a=SECRET, b=["hunter2"], auth=("me", "opensesame"), url="https://me:opensesame@host", c="/home/me")
    assert not re.search(f"{SECRET}|hunter2|opensesame|home", identify(hidden).model_dump_json())


def test_an_object_that_cannot_be_read_equals_only_itself_unless_it_declares_an_identity(caplog):
    one, other = (Holder(db=sqlite3.connect(":memory:")) for _ in range(2))
    assert key(one) == key(one) != key(other)
    assert re.search(r'db, with a Connection.*identity = "v1"', caplog.text)
    one.identity = other.identity = "v1"
    assert key(one) == key(other)
    other.limit = 2
    assert key(one) != key(other)


def test_what_a_verifier_changes_while_it_answers_does_not_count_but_what_the_user_changes_does():
    verifier = Holder(limit=1, calls=0)
    before = key(verifier)
    for _ in range(2):
        with answering(verifier):
            verifier.calls += 1
            verifier.seen = ["a"] * verifier.calls
        assert key(verifier) == before
    verifier.limit = 2
    assert key(verifier) == key(Holder(limit=2, calls=0))


SCRIPT = """
import sys
from fv_harness.verifiers.identify import identify
class Mine:
    def __init__(self):
        self.words = set("a few words in any order".split())
    def verify(self, claims, evidence):
        return helper(claims) in {"x", "y", "z"}
def helper(claims):
    return %s
print(identify(Mine()).model_dump_json())
"""


def test_another_process_finds_the_same_identity_and_mended_code_changes_only_its_hash(tmp_path):
    def found(body, seed):
        (tmp_path / "mine.py").write_text(SCRIPT % body)
        return json.loads(run(sys.executable, tmp_path / "mine.py", env={"PYTHONHASHSEED": seed}).stdout)

    first, again, mended = found("claims[9]", "1"), found("claims[9]", "2"), found("claims[0]", "1")
    assert first == again != mended
    assert first["kind"] == "mine:Mine"
    assert first["settings"] | {CODE: ""} == mended["settings"] | {CODE: ""}


SHARED = """
import argparse, pathlib
import shared_config as config
args, LIMIT, RULE, CALLS = argparse.Namespace(limit=1, resume=False), 1, min, []
class V:
    least = 1
    def verify(self, claims, evidence):
        CALLS.append(claims)
        return helper(), self.least, args.limit, config.LIMIT, pathlib.Path("facts.txt").read_text()
def helper():
    return RULE(LIMIT)
"""


def test_constants_globals_and_files_that_the_code_uses_are_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"shared_state.py": SHARED, "shared_config.py": "LIMIT = 1", "facts.txt": "Owls hunt."}.items():
        (tmp_path / name).write_text(text)
    verifier = make_users_verifier("shared_state:V", {})
    module, before = sys.modules["shared_state"], identify(verifier).settings

    def changed():
        return {name for name, value in identify(verifier).settings.items() if before[name] != value}

    module.args.resume = True
    with answering(verifier):
        module.CALLS.append("a claim")
    assert not changed()
    module.LIMIT = module.V.least = module.args.limit = module.config.LIMIT = 2
    module.RULE = max
    (tmp_path / "facts.txt").write_text("Owls sleep.")
    assert changed() == {"global.LIMIT", "global.RULE", "V.least", "args.limit", "config.LIMIT", "file.facts.txt"}


@pytest.mark.parametrize("held", ["notes", "notes/facts.txt"])
def test_a_path_counts_by_what_is_there_but_for_what_the_verifier_writes(tmp_path, data_dir, held):
    (folder := tmp_path / "notes").mkdir()
    (folder / "facts.txt").write_text("Owls hunt.")
    (tmp_path / "old.txt").write_text("An earlier call.")
    logs = [tmp_path / "old.txt", tmp_path / "new.txt", folder / "calls.txt", tmp_path / "out" / "calls.txt"]

    def make():
        return Holder(facts=tmp_path / held, logs=logs[:2], out=tmp_path / "out")

    before = key(make())
    with answering(make()):
        (tmp_path / "out").mkdir()
        for log in logs:
            with log.open("a") as file:
                file.write("A call.")
        assert key(make()) == before  # As another process would find it after a kill.
    (folder / "facts.txt").write_text("Owls sleep.")
    assert key(make()) != before


def test_a_hub_model_is_not_recorded_under_a_commit_that_may_not_be_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    snapshots = tmp_path / "hub" / "models--lab--nli" / "snapshots"
    model = AutoModelForSequenceClassification.from_pretrained(save_tiny_nli(snapshots / ("a" * 40)))
    model.name_or_path = model.base_model.name_or_path = model.config.name_or_path = "lab/nli"
    assert identify(Holder(model=model)).weights == {"model": "a" * 40}
    save_tiny_nli(snapshots / ("b" * 40))
    assert identify(Holder(model=model)).weights == {}


def test_the_constructors_arguments_count_even_if_they_are_not_kept(tmp_path):
    (tmp_path / "forgets.py").write_text(
        "class V:\n    def __init__(self, kept=1, lost=None): self.kept = kept\n    def verify(self, c, e): ...\n"
    )
    plain, same, other = (
        make_users_verifier(f"{tmp_path}/forgets.py:V", arguments) for arguments in ({}, {"kept": 1}, {"lost": 2})
    )
    assert key(plain) == key(same) != key(other)


def test_held_models_are_known_by_their_weights(tmp_path):
    folder = save_tiny_nli(tmp_path)

    def holders():
        model = AutoModelForSequenceClassification.from_pretrained(folder)
        return Holder(path=folder), Holder(inner=fv.load_verifier(folder)), Holder(model=model)

    before = [identify(each) for each in holders()]
    assert [each.key for each in before] == [key(each) for each in holders()]
    assert all(str(folder) in each.sources.values() and not each.instance for each in before)
    trained = holders()[-1]
    next(trained.model.parameters()).data[5, 1] += 1
    assert key(trained) != before[-1].key
    save_tiny_nli(tmp_path, (0.2, 0.3, 0.5))
    assert {each.key for each in before}.isdisjoint(map(key, holders()))


def test_a_patched_verifier_of_ours_is_another(tmp_path):
    ours, patched = (fv.load_verifier(save_tiny_nli(tmp_path)) for _ in range(2))
    patched.verify = lambda claims, evidence: []
    assert key(ours) != key(patched)
    assert identify(ours).weights == identify(patched).weights


def test_our_models_are_the_same_however_they_were_loaded_until_a_setting_changes(tmp_path):
    base = save_tiny_qwen(tmp_path / "base")
    tfv_rl, mrr_fv = save_tiny_tfv_rl(tmp_path / "tfv_rl", base), save_tiny_mrr_fv(tmp_path / "mrr_fv")
    for folder, setting in ((tfv_rl, {"budget": 900}), (mrr_fv, {"cite_share": 0.123})):
        loaded = identify(fv.load_verifier(folder, dtype="float32"))
        assert loaded == identify(AutoModel.from_pretrained(folder, trust_remote_code=True))
        assert loaded.key != key(fv.load_verifier(folder, dtype="float32", **setting))
        assert identify(fv.load_verifier(folder, dtype="bfloat16")).precision == "bfloat16"
    changed = fv.load_verifier(tfv_rl)
    changed.budget = 900
    assert key(changed) == key(fv.load_verifier(tfv_rl, budget=900))
    assert identify(changed).label == "TFV-RL (tfv_rl)"
    assert identify(fv.load_verifier(base)).label == "base, a causal language model not trained by fv_harness"
