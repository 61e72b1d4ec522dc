"""A prepared benchmark's repository: its claims as Parquet, and its indexed corpus under `corpus/`."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path

from datasets import Dataset, Features, Value
from huggingface_hub import DatasetCard, DatasetCardData

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.base import Benchmark, Split
from fv_harness.benchmarks.downloads import at_hand
from fv_harness.corpus.layout import FORMAT_VERSION
from fv_harness.corpus.published import CORPUS_FOLDER
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.hub.cards import render_card
from fv_harness.hub.repository import Repository

logger = logging.getLogger(__name__)

_CORPUS_FILES = ("corpus.json", "pages.jsonl", "rows.bin", "ids.npy", "names.npy", "posting*.bin", "bm25/*")
_FEATURES = Features(
    {
        "id": Value("string"),
        "claim": Value("string"),
        "label": Value("string"),
        "evidence": [[{"page": Value("string"), "line": Value("int64")}]],
        "hops": Value("int64"),
        "documents": [Value("string")],
    }
)

# Those that have a corpus to index, which is what a prepared copy saves its users.
PUBLISHABLE = [name for name, each in BENCHMARKS.items() if each.hub_dataset and each.corpus_file]


def benchmark_in(folder: Path) -> Benchmark:
    """The benchmark whose corpus `fv prepare` put in `folder`, on that corpus."""
    corpus = Corpus(folder)
    if corpus.benchmark not in PUBLISHABLE:
        raise FvError(
            f"{folder} is not the corpus of a public benchmark ({', '.join(PUBLISHABLE)}), so its terms are unknown. "
            "Upload your own documents with `hf upload`."
        )
    return type(BENCHMARKS[corpus.benchmark])(corpus)


def data_set_repository(benchmark: Benchmark, repo_id: str) -> Repository:
    """The corpus and the default split, prepared if need be, and the other splits that are on this machine."""
    if benchmark.name not in PUBLISHABLE:
        cause = "it has no corpus to prepare" if benchmark.homepage else "it ships with fv_harness"
        cause = "its text is under copyright" if benchmark.private_text else cause
        raise FvError(f"{benchmark.title} is never published: {cause}. Give one of: {', '.join(PUBLISHABLE)}.")
    names = [name for name, file in benchmark.splits.items() if name == benchmark.default_split() or at_hand(file)]
    splits, corpus = [benchmark.load_split(name) for name in names], benchmark.corpus()
    if absent := [name for name in benchmark.splits if name not in names]:
        logger.warning("Left out, as not on this machine: %s. `fv prepare --split` fetches one.", ", ".join(absent))
    files: dict[str, Path | bytes] = {f"data/{split.name}.parquet": _parquet(benchmark, split) for split in splits}
    for path in sorted(path for pattern in _CORPUS_FILES for path in corpus.path.glob(pattern)):
        if path.suffix != ".lock":
            files[f"{CORPUS_FOLDER}/{path.relative_to(corpus.path).as_posix()}"] = path
    files["README.md"] = _card(benchmark, repo_id, splits, corpus)
    return Repository(repo_id, "dataset", files, (f"{CORPUS_FOLDER}/*", "data/*.parquet"))


def _parquet(benchmark: Benchmark, split: Split) -> bytes:
    rows = [
        {
            "id": str(claim.id),
            "claim": claim.text,
            "label": claim.label and benchmark.labels[claim.label],
            "evidence": [[ref._asdict() for ref in refs] for refs in claim.evidence],
            "hops": claim.hops,
            "documents": list(claim.pages),
        }
        for claim in split.claims
    ]
    buffer = io.BytesIO()
    Dataset.from_list(rows, _FEATURES).to_parquet(buffer)
    return buffer.getvalue()


def _card(benchmark: Benchmark, repo_id: str, splits: Sequence[Split], corpus: Corpus) -> bytes:
    sources = [*(split.source for split in splits), benchmark.corpus_source()]
    unofficial = any(source.origin == "unofficial" for source in sources)
    data_files = [{"split": split.name, "path": f"data/{split.name}.parquet"} for split in splits]
    metadata = DatasetCardData(
        pretty_name=f"{benchmark.title}, prepared for fv_harness" + " (unofficial files)" * unofficial,
        language="en",
        license=[part.split()[0] for part in benchmark.licence.split(", ")],
        task_categories=["text-classification"],
        task_ids=["fact-checking"],
        tags=["fact-verification", "fv_harness"],
        configs=[{"config_name": "default", "data_files": data_files}],
    )
    return render_card(
        DatasetCard,
        "data_set.md",
        metadata,
        repo_id=repo_id,
        benchmark=benchmark,
        splits=splits,
        corpus=corpus,
        corpus_format=FORMAT_VERSION,
        unofficial=unofficial,
    )
