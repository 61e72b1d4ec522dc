"""Which weights a model's name stands for. Nothing here imports torch."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from fv_harness._util.files import cache_dir, read_text, sha256, write_text
from fv_harness.models.pretrained import loading

LARGE_NLI = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
BASE_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_PINNED = {
    LARGE_NLI: "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
    BASE_NLI: "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}

ADAPTER_CONFIG = "adapter_config.json"
# Weights, configs and tokenizers. A card, a training record or a run that lies beside them decides no answer.
_MODEL_FILE = re.compile(
    r"(?!training_args|optimizer|scheduler|rng_state).*\.(safetensors|bin|pt|pth|onnx|gguf|model|spm|tiktoken|jinja)"
    r"|(.*config|tokenizer|special_tokens_map|added_tokens|modules|.*vocab|merges)\.(json|txt)"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_OTHER_FOLDER = re.compile(r"\..*|checkpoints?(-\d+)?")
# Smaller files are hashed in less time than it takes to look them up.
_LARGE_FILE = 1 << 20


def pinned(name: str, revision: str | None = None) -> str | None:
    """The revision to load: the one asked for, or else the commit of a default model."""
    return revision or _PINNED.get(name)


def is_pinned(name: str, revision: str | None = None) -> bool:
    """Whether this is a default model at its own commit, whose files are known."""
    return name in _PINNED and pinned(name, revision) == _PINNED[name] and not Path(name).exists()


def hub_file(name: str, file: str, revision: str | None = None) -> Path:
    """A Hub model's file. A commit's is looked up first, as even for a cached file a download may wait for the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = pinned(name, revision)
    cached = revision and _COMMIT.fullmatch(revision) and try_to_load_from_cache(name, file, revision=revision)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision))


def weights_id(name: str | Path, revision: str | None = None) -> str:
    """The Hub commit, or a hash of a folder's weights, configs and tokenizer, wherever that folder lies.

    A large file is hashed once for each of its states, and an adapter's folder counts its base model in.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _commit(str(name), pinned(str(name), revision))
    parts = {file.relative_to(folder).as_posix(): _file_hash(file) for file in _model_files(folder)}
    if (adapter := folder / ADAPTER_CONFIG).is_file() and not (folder / "config.json").is_file():
        with loading(str(name)):
            config = json.loads(read_text(adapter))
        if base := config.get("base_model_name_or_path"):
            parts[""] = weights_id(base, config.get("revision"))
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _commit(name: str, revision: str | None) -> str:
    if revision and _COMMIT.fullmatch(revision):
        return revision
    from huggingface_hub import resolve_revision
    from huggingface_hub.errors import RevisionResolutionError

    with loading(name):
        try:
            return resolve_revision(name, revision=revision).resolved
        except RevisionResolutionError:
            raise OSError("the Hub cannot be reached, and its cache does not hold the model") from None


def _model_files(folder: Path) -> list[Path]:
    files = []
    for path in folder.iterdir():
        if path.is_dir() and not _OTHER_FOLDER.fullmatch(path.name):
            files += _model_files(path)
        elif path.is_file() and _MODEL_FILE.fullmatch(path.name):
            files.append(path)
    return files


def _file_hash(file: Path) -> str:
    stat = file.stat()
    if stat.st_size < _LARGE_FILE:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    state = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} "
    note = cache_dir() / "hashes" / f"{hashlib.sha256(bytes(file.resolve())).hexdigest()[:32]}-v1"
    with suppress(OSError, ValueError):
        if known := re.fullmatch(state + "([0-9a-f]{64})", note.read_text(encoding="ascii")):
            return known[1]
    digest = sha256(file)
    with suppress(OSError):  # A cache that cannot be written costs only time.
        write_text(note, state + digest)
    return digest
