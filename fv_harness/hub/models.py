"""A trained model's repository: its own files and nothing else, with a card from `training.json`."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import ModelCard, ModelCardData
from pydantic import BaseModel, ValidationError
from transformers.dynamic_module_utils import get_imports, get_relative_import_files

from fv_harness._util.files import read_text
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import FvError
from fv_harness.hub.cards import render_card, template
from fv_harness.hub.repository import Repository
from fv_harness.hub.results import model_index, read_results, results_text
from fv_harness.models.training_file import TRAINING_FILE
from fv_harness.models.training_record import TrainingRecord, read_record
from fv_harness.models.weights import BASE_NLI, EMBEDDER, LARGE_NLI, RERANKER
from fv_harness.verifiers.nli.tuned_folder import PARTS, RANKER

logger = logging.getLogger(__name__)

# Listed one by one, since a training folder may also hold PolitiFact's text.
_MODEL_FILES = (
    *("config.json", "generation_config.json", TRAINING_FILE, "model*.safetensors", "model.safetensors.index.json"),
    *("tokenizer.json", "*_tokenizer.json", "tokenizer_config.json", "tokenizer.model", "chat_template.jinja"),
    *(
        "special_tokens_map.json",
        "added_tokens.json",
        "vocab.json",
        "merges.txt",
        "vocab.txt",
        "spm.model",
        "LICENSE",
        "NOTICE",
    ),
    *("adapter/adapter_config.json", "adapter/adapter_model.safetensors"),
)
_REPLACED = (
    "model*.safetensors*",
    "adapter_*",
    "adapter/*",
    "*_tokenizer.json",
    *(f"{part}/*" for part in (*PARTS, RANKER)),
)
# The licences that a card takes over from its base models. Any other needs --license.
_LICENCES = {"meta-llama/Llama-3.1-8B": "llama3.1", BASE_NLI: "mit", LARGE_NLI: "mit"} | dict.fromkeys(
    [
        *("Qwen/Qwen3-8B", "Qwen/Qwen2.5-7B", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        *("facebook/bart-base", "facebook/bart-large", EMBEDDER),
        *("cross-encoder/nli-deberta-v3-small", "cross-encoder/nli-deberta-v3-large", RERANKER),
    ],
    "apache-2.0",
)


# Each source of training data that has a name: its credit, and its terms.
_SOURCES = {name: (f"{each.title} ({each.citation})", each.licence) for name, each in BENCHMARKS.items()} | {
    "fin_fact": ("Fin-Fact's PolitiFact articles (Rangapur et al. 2023)", "PolitiFact's copyright; not redistributed"),
    "custom": ("The trainer's own claims", "not redistributed"),
}


class _Settings(BaseModel):
    settings: dict[str, Any] = {}


class _Config(_Settings):
    auto_map: dict[str, str]


class _Shards(BaseModel):
    weight_map: dict[str, str]


M = TypeVar("M", bound=BaseModel)


def _read(path: Path, kind: type[M]) -> M:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise FvError(f"{path} is not as training writes it ({cause}). Save the model again.") from None


def model_repository(folder: Path, repo_id: str, results: Sequence[Path], licence: str | None) -> Repository:
    """The model in `folder`, with the scores in the lm-eval runs `results`."""
    training = read_record(folder / TRAINING_FILE)
    if training.method == "chain":
        if results:
            raise FvError(
                "A chain ranker's card takes no results, as a run's scores are its verifier's. Leave them out."
            )
        return _chain_repository(folder, repo_id, training, licence)
    # A fine-tuned verifier is two stock models, and has no code of its own.
    parts = [folder / part for part in PARTS] if training.method == "verifier" else [folder]
    code, packages = (set(), []) if training.method == "verifier" else _code(folder)
    places = [*parts, *folder.glob(RANKER)]
    for place in places:
        _check_weights(place)
    paths = {*code, *(path for place in {folder, *places} for pattern in _MODEL_FILES for path in place.glob(pattern))}
    files: dict[str, Path | bytes] = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    runs = read_results(results, folder, parts)
    if left_out := sorted({path.name for path in folder.iterdir()} - {name.partition("/")[0] for name in files}):
        logger.warning("Left out, as they are not part of the model: %s", ", ".join(left_out))
    trained_on = [BENCHMARKS[data.name] for data in training.data if data.name in BENCHMARKS]
    metadata = ModelCardData(
        base_model=[name for name in training.base_models if name.count("/") == 1] or None,
        datasets=sorted({each.hub_dataset for each in trained_on if each.hub_dataset}) or None,
        eval_results=model_index(runs) or None,
        model_name=repo_id.partition("/")[2] if runs else None,
        language="en",
        library_name="transformers" if code else None,
        license=licence or _licence(training.base_models),
        pipeline_tag="text-generation" if training.method == "tfv_rl" else "text-classification",
        tags=["fact-verification", "fv_harness", training.method],
    )
    files["README.md"] = render_card(
        ModelCard,
        f"{training.method}.md",
        metadata,
        frame=template("model.md"),
        repo_id=repo_id,
        training=training,
        settings=_read(folder / "config.json", _Settings).settings,
        sources=_SOURCES,
        trained_on=trained_on,
        # A verifier and its ranker, or a model and its start, may each have an entry for one file.
        left_out=sum({(data.name, data.split): data.left_out for data in training.data}.values()),
        packages=packages,
        results=results_text(runs),
    )
    return Repository(repo_id, "model", files, _REPLACED)


def _chain_repository(folder: Path, repo_id: str, training: TrainingRecord, licence: str | None) -> Repository:
    _check_weights(folder)
    _read(folder / "config.json", _Settings)
    files: dict[str, Path | bytes] = {
        name: folder / name for name in ("config.json", "model.safetensors", TRAINING_FILE)
    }
    metadata = ModelCardData(language="en", license=licence, tags=["fact-verification", "fv_harness", "chain"])
    files["README.md"] = render_card(
        ModelCard, "chain.md", metadata, repo_id=repo_id, training=training, sources=_SOURCES
    )
    return Repository(repo_id, "model", files, _REPLACED)


def _licence(base_models: Sequence[str]) -> str:
    licences = {_LICENCES.get(name, "unknown") for name in base_models}
    if len(licences) == 1 and licences != {"unknown"}:
        return licences.pop()
    logger.warning("The card's licence is 'unknown'. Look up that of %s, and give --license.", ", ".join(base_models))
    return "unknown"


def _code(folder: Path) -> tuple[set[Path], list[str]]:
    """The modules that `AutoModel` loads, and the packages that they import."""
    targets = _read(folder / "config.json", _Config).auto_map.values()
    modules = {folder / f"{target.partition('.')[0]}.py" for target in targets}
    try:
        files = modules | {Path(file) for module in modules for file in get_relative_import_files(module)}
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise FvError(f"{folder} lacks {missing}, which the model needs to load. Save the model again.") from None
    packages = {name for file in files for name in get_imports(file)} - sys.stdlib_module_names
    return files, sorted(name.replace("_", "-") for name in packages | {"torch"})


def _check_weights(folder: Path) -> None:
    index = folder / "model.safetensors.index.json"
    needed = set(_read(index, _Shards).weight_map.values()) if index.exists() else {"model.safetensors"}
    if missing := sorted(name for name in needed if not (folder / name).is_file()):
        raise FvError(f"{folder} lacks the weights {missing[0]}. Save the model again.")
