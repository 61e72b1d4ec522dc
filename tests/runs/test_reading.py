import itertools
import shutil
import sys

import pytest

from fv_harness.claims import Verdict
from fv_harness.errors import FvError
from fv_harness.report.entries import line_up
from fv_harness.runs.reading import load_run, read_runs
from tests.support.files import write_jsonl
from tests.support.processes import run as run_process
from tests.support.runs import (
    as_format_2,
    edit_provenance,
    edit_results,
    edit_samples,
    log_run,
    markdown_report,
    own_claims_run,
    results_file,
)
from tests.support.scripted import answer, evaluate, scores, verifying


def supports(_):
    return answer(Verdict.SUPPORTS, 1)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return log_run(tmp_path_factory.mktemp("run"), "fv_sample", supports, limit=6)


@pytest.fixture
def copy(original, tmp_path):
    def make(name="run", **model_args):
        folder = shutil.copytree(original, tmp_path / name)
        return as_format_2(folder, model_args={"pretrained": "a/b"} | model_args)

    return make


def test_a_run_is_found_by_its_folder_its_models_folder_or_its_results_file(original):
    file = results_file(original)
    for paths in ([original], [file.parent], [file], [original, file]):
        (run,) = read_runs(paths)
        assert (run.label, len(run.evaluations[0].cases)) == ("scripted", 6)


def test_an_output_path_that_ends_in_json_is_found(tmp_path):
    evaluate("fv_sample", supports, output=tmp_path / "out[1].json", limit=2)
    assert len(read_runs([tmp_path / "out[1].json"])[0].evaluations[0].cases) == 2


def test_of_two_runs_of_a_task_the_newest_is_used_and_named(tmp_path, caplog):
    for limit in (3, 2):
        log_run(tmp_path, "fv_sample", supports, limit=limit)
    ((evaluation,),) = [run.evaluations for run in read_runs([tmp_path])]
    assert len(evaluation.cases) == 2
    assert f"using the newest, {max(tmp_path.rglob('results_*'))}" in caplog.text


def test_one_models_tasks_join_across_folders_unless_its_arguments_differ(copy, tmp_path):
    arguments = "pretrained=a/b,batch_size=4,token=x"
    closed = as_format_2(log_run(tmp_path / "closed", "fv_sample_closed", supports, arguments, limit=2))
    assert [len(run.evaluations) for run in read_runs([copy(), closed])] == [2]
    runs = read_runs([copy("other", revision="v2"), closed])
    assert [run.label for run in runs] == ["b (revision=v2)", "b"]


def test_once_two_folders_share_a_task_each_folder_is_its_own_run(real_data, tmp_path):
    folders = [
        log_run(tmp_path / f"h{hops}_{name}", f"hover_{hops}hop_closed", supports, limit=1)
        for hops in (2, 3)
        for name in "ab"
    ]
    expected = [(f"scripted ({folder.name})", [results_file(folder)]) for folder in folders]
    for paths in (folders, [tmp_path]):
        runs = read_runs(paths)
        files = [[part.task.results_file for each in run.evaluations for part in each.parts] for run in runs]
        assert list(zip((run.label for run in runs), files, strict=True)) == expected
    (entries,) = line_up(runs)
    assert [entry.baseline and entry.baseline.key for entry in entries] == [None, "0-0", None, "0-2"]
    (joined,) = read_runs(folders[::2])
    assert [(each.name, len(each.parts)) for each in joined.evaluations] == [("hover_closed", 2)]


def test_a_task_on_other_claims_or_with_other_options_is_no_repeat(tmp_path, caplog):
    for text in ("One.", "Two."):
        own_claims_run(tmp_path / "own", [{"claim": text}], supports)
    (run,) = read_runs([tmp_path / "own"])
    assert [each.cases[0].claim.text for each in run.evaluations] == ["One.", "Two."]
    for options in ({}, {"metadata": {"fv_sentences": 3}}, {"gen_kwargs": {"max_gen_toks": 9}}):
        log_run(tmp_path / "run", "fv_sample", supports, limit=1, **options)
    (entries,) = line_up(read_runs([tmp_path / "run"]))
    assert [entry.label for entry in entries] == [
        "scripted, fv_sentences=10, max_gen_toks=384",
        "scripted, fv_sentences=3, max_gen_toks=384",
        "scripted, fv_sentences=10, max_gen_toks=9",
    ]
    assert "using the newest" not in caplog.text


def test_settings_tell_models_apart_and_credentials_and_a_paths_spelling_do_not(copy, tmp_path, monkeypatch):
    numbers = itertools.count()

    def model(**arguments):
        return read_runs([copy(f"run{next(numbers)}", **arguments)])[0].model

    plain, logged_in = model(), model(token=1, hf_token=2, auth_token=3, use_auth_token=4, api_key=5, password=6)
    assert (logged_in, logged_in.settings) == (plain, ())
    bos, thinking = model(add_bos_token=True), model(think_end_token="</think>", pool="hunter2")
    assert len({plain, bos, thinking, model(think_end_token="</think>")}) == 4
    assert (bos.settings, thinking.settings) == (("add_bos_token=True",), ())
    ablation = model(pool="bm25", node_text="sentence", candidate_score="likelihood")
    assert ablation.settings == ("candidate_score=likelihood", "node_text=sentence", "pool=bm25")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").mkdir()
    assert len({model(pretrained=name) for name in ("m", "./m/", f"{tmp_path}/m")}) == 1
    assert model(pretrained="/gone/m/") == model(pretrained="/gone/m") != model(pretrained="m")


@pytest.mark.parametrize(
    ("retriever", "shown"),
    [
        *((f"bm25+rerank:{folder}", "bm25+rerank:ce") for folder in ("/home/al/ce/", "~/ce", "al/x/ce", r"C:\al\ce")),
        ("hybrid:/home/al/e5+rerank:/home/al/ce", "hybrid:e5+rerank:ce"),
        *((name, name) for name in ("bm25+rerank:Org/ce-v1.5", "python:mine:Search", "trec:Run.txt+rerank")),
    ],
)
def test_a_retrievers_folder_is_shown_by_its_name_alone(copy, retriever, shown):
    run = edit_provenance(copy(), retriever=retriever)
    assert read_runs([run])[0].evaluations[0].options[0] == f"fv_retriever={shown}"


@pytest.mark.parametrize("name", ["/home/al/m", "~al/m", r"C:\Users\al\m", "https://al:hunter2@al.org/m?key=al"])
def test_a_models_name_holds_no_home_and_no_host(copy, name):
    assert read_runs([copy(pretrained=name)])[0].model.public_name == "m"


def test_the_default_verifier_is_named_and_described(tmp_path):
    runs = [
        log_run(tmp_path / name, "fv_sample", verifying(lambda *_: {"verdict": "SUPPORTS"}), limit=1) for name in "ab"
    ]
    for run in runs:
        as_format_2(run, model="fv", model_args={}, verifier=f"NLI verifier {run.name}")
    assert "| default verifier (NLI verifier a; " in markdown_report(runs[0])
    assert len({run.model for run in read_runs(runs)}) == 2


def test_hops_pool_unless_their_prompt_or_run_file_differs(real_data, tmp_path):
    two, three = runs = [log_run(tmp_path / f"{n}", f"hover_{n}hop_closed", supports, limit=1) for n in (2, 3)]
    used = {"retriever": "trec:a.txt", "retriever_sha256": "a" * 64, "prompt": "p.j2", "prompt_sha256": "b" * 64}
    edit_provenance(two, **used, retriever_unknown_pages=3)
    edit_provenance(three, **used, retriever_unknown_pages=4, retriever_missing_claims=1)
    assert len(read_runs(runs)[0].evaluations) == 1
    text = markdown_report(*runs)
    assert f"fv_retriever=trec:a.txt (SHA-256 {'a' * 12})" in text and f"fv_prompt=p.j2 (SHA-256 {'b' * 12})" in text
    for key in ("retriever_sha256", "prompt_sha256"):
        edit_provenance(three, **used | {key: "c" * 64})
        assert len(read_runs(runs)[0].evaluations) == 2


def test_runs_on_one_file_are_compared_only_if_their_label_maps_agree(tmp_path):
    rows = [{"claim": f"{label}.", "label": label} for label in ("true", "false", "half")]
    options = {"fv_claims": str(write_jsonl(tmp_path / "c.jsonl", rows))}
    runs = [
        log_run(tmp_path / f"{meaning}", "fv_custom", supports, metadata=options | {"fv_labels": {"half": meaning}})
        for meaning in (None, "SUPPORTS", "REFUTES", "false")
    ]
    assert [len(entries) for entries in line_up(read_runs(runs))] == [1, 1, 2]
    text = markdown_report(runs[0])
    assert "1 claims left out by the label map" in text and 'fv_labels={"half": null}' in text


def test_a_credential_among_the_decoding_settings_is_not_shown(tmp_path):
    run = log_run(tmp_path / "run", "fv_sample", supports, limit=1, gen_kwargs={"api_key": "hunter2", "top_k": 7})
    text = markdown_report(run)
    assert "top_k=7" in text and "hunter2" not in text


def test_a_label_names_one_of_many_differences(tmp_path):
    runs = [log_run(tmp_path / n, "fv_sample", supports, f"model=b,x={n},y={n},z={n}", limit=1) for n in "12"]
    assert [run.label for run in read_runs(runs)] == ["b (x=1)", "b (x=2)"]


def test_runs_of_one_name_get_different_labels_that_hold_no_secret(copy):
    runs = read_runs([copy("bm25", api_key="12345", base_url="http://u:hunter2@host"), copy("multihop")])
    assert [run.label for run in runs] == ["b (base_url=#6280d9)", "b"]
    assert runs[0].model.settings == ()
    assert [run.label for run in read_runs([copy("x/out"), copy("y/out")])] == ["b (x/out)", "b (y/out)"]
    assert [run.label for run in read_runs([copy("1/z/out"), copy("2/z/out")])] == ["b (1)", "b (2)"]
    runs = read_runs([copy("c"), copy("d", pretrained="/home/me/b"), copy("e", pretrained="runs/small/model/")])
    assert [run.label for run in runs] == ["b (a/b)", "b", "small"]


def test_hops_that_ran_with_different_options_are_not_pooled(real_data, tmp_path):
    log_run(tmp_path, "hover_2hop,hover_3hop", supports, limit=1)
    log_run(tmp_path, "hover_4hop", supports, metadata={"fv_distractors": False}, limit=1)
    evaluations = read_runs([tmp_path])[0].evaluations
    assert [(each.name, len(each.parts)) for each in evaluations] == [("hover", 2), ("hover_4hop", 1)]


def _change_verdicts(samples):
    for sample in samples:
        sample["doc"]["prediction"]["verdict"] = sample["doc"]["gold"]["label"]
    return samples


def _later_format(results):
    results["configs"]["fv_sample"]["metadata"]["provenance"]["format"] = 99


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda run: results_file(run).unlink(), "not an lm-eval run"),
        (lambda run: results_file(run).write_text("{"), "not valid JSON"),
        (lambda run: next(run.rglob("samples_*")).unlink(), "--log_samples"),
        (lambda run: next(run.rglob("samples_*")).write_text('{"doc": {"id'), "line 1: not valid JSON"),
        (lambda run: edit_results(run, lambda results: results.update(configs={"arc": {}})), "none of fv_harness's"),
        (lambda run: edit_results(run, _later_format), "Upgrade fv_harness"),
        (lambda run: edit_samples(run, lambda samples: []), "is empty"),
        (lambda run: edit_samples(run, lambda samples: samples[1:]), "5 of the 6 claims"),
        (lambda run: edit_samples(run, lambda samples: samples + samples[:1]), "2 times"),
        (lambda run: edit_samples(run, lambda samples: [{"doc": {}}]), "doc.id is not as a run holds it"),
        (lambda run: edit_samples(run, _change_verdicts), "does not give the acc"),
    ],
)
def test_a_damaged_run_is_refused_with_its_cause(copy, damage, cause):
    damage(run := copy())
    with pytest.raises(FvError, match=cause):
        read_runs([run])


def test_the_hardware_is_the_gpu_or_else_the_processor(copy):
    cpu = "GPU models and configuration: Could not collect\nModel name:      Some CPU\nModel: 1"
    for described, hardware in ((cpu, "Some CPU"), (f"GPU 0: Some GPU\n{cpu}", "Some GPU"), (None, "not recorded")):
        edit_results(run := copy(hardware), lambda results, text=described: results.update(pretty_env_info=text))
        assert read_runs([run])[0].evaluations[0].task.hardware == hardware


def test_load_run_gives_the_printed_scores_and_a_row_for_each_claim(real_data, tmp_path):
    results = evaluate("hover_closed,fv_sample", supports, output=tmp_path, limit=3)
    run = load_run(str(tmp_path))
    assert run.scores == {name: scores(results, name) for name in results["results"]}
    rows = run.to_dataframe().groupby("task")
    assert rows.correct.mean().to_dict() == {name: scores(results, name)["acc"] for name in results["configs"]}
    assert set(rows.get_group("hover_2hop_closed").verdict) == {"SUPPORTED"}
    assert rows.get_group("fv_sample").evidence.iloc[0][0].keys() == {"page", "line", "title", "text"}
    evaluate("hover_2hop_closed", supports, output=tmp_path, limit=2)
    assert "hover_closed" not in load_run(tmp_path).scores


def test_load_run_refuses_to_choose_among_models_or_options(tmp_path):
    for name in "ab":
        log_run(tmp_path / "models", "fv_sample", supports, f"pretrained=org/{name}", limit=1)
    with pytest.raises(FvError, match=r"holds 2 runs.*a: .*results_.*; b: "):
        load_run(tmp_path / "models")
    for count in (2, 3):
        log_run(tmp_path / "options", "fv_sample", supports, limit=1, metadata={"fv_sentences": count})
    with pytest.raises(FvError, match=r"fv_sample ran with different data or options.*one results file"):
        load_run(tmp_path / "options")


def test_reading_a_run_needs_neither_torch_nor_lm_eval(original):
    code = (
        "import sys, fv_harness; print(fv_harness.load_run(sys.argv[1]).scores, {'torch', 'lm_eval'} & {*sys.modules})"
    )
    assert run_process(sys.executable, "-c", code, original).stdout.endswith("}} set()\n")


def test_an_older_run_with_one_named_filter_opens_and_one_with_two_is_refused(copy):
    def filtered(*names):
        def change(results):
            row = results["results"]["fv_sample"].items()
            results["results"]["fv_sample"] = {k.replace(",none", f",{name}"): v for k, v in row for name in names}

        edit_results(run := copy("".join(names)), change)
        return load_run(run).scores

    assert filtered("majority") == filtered("none")
    with pytest.raises(FvError, match="several filters"):
        filtered("first", "majority")
