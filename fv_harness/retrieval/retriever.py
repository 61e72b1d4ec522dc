"""The retriever socket: what a name such as `bm25+rerank` or `trec:FILE` stands for.

A retriever is a `Search` made from a corpus. To add one, write its module and give it a row in `_KINDS`.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from fv_harness._util.user_code import describe_error, import_object
from fv_harness.claims import Claim, PageSentence, Sentence, SentenceRef, sentence_fields
from fv_harness.corpus.layout import nfc
from fv_harness.corpus.store import Corpus
from fv_harness.errors import FvError
from fv_harness.models.embedder import Embedder
from fv_harness.models.pretrained import public_name
from fv_harness.models.weights import RERANKER, is_pinned
from fv_harness.retrieval.cache import RetrievalCache
from fv_harness.retrieval.hybrid import Hybrid
from fv_harness.retrieval.parallel import search_on_all_cores
from fv_harness.retrieval.search import retrieve
from fv_harness.retrieval.selection import by_score, score_candidates
from fv_harness.retrieval.spelling import find_page
from fv_harness.retrieval.trec import RunFile

if TYPE_CHECKING:
    from fv_harness.models.cross_encoder import Reranker

logger = logging.getLogger(__name__)

Search = Callable[[str, int], Iterable[Mapping[str, Any]]]

RERANKED = 50
_NAME = re.compile(r"(?P<kind>\w+)(?::(?P<argument>.+?))?(?P<rerank>\+rerank(?::(?P<model>.+))?)?", re.IGNORECASE)
_FIELDS: dict[str, type | tuple[type, ...]] = {"page": (str, Integral), "line": Integral, "title": str, "text": str}


class CorpusView:
    """A corpus as the user's code sees it: a path, and a collection of sentences as dicts."""

    def __init__(
        self, corpus: Corpus, dtype: str = "auto", on_open: Callable[["Retriever"], object] = lambda _: None
    ) -> None:
        self._corpus, self._dtype, self._on_open = corpus, dtype, on_open

    def __fspath__(self) -> str:
        return str(self._corpus.path)

    __str__ = __fspath__

    def __len__(self) -> int:
        return self._corpus.num_sentences

    def __iter__(self) -> Iterator[Sentence]:
        return (sentence_fields(sentence) for page in self._corpus.pages() for sentence in page.sentences)

    def page(self, page_id: str | int) -> list[Sentence]:
        """The page's sentences; none if the corpus lacks it."""
        page = find_page(self._corpus, str(page_id))
        return [sentence_fields(sentence) for sentence in page.sentences] if page else []

    def retriever(self, name: str = "bm25") -> Callable[[str, int], list[Sentence]]:
        """Another retriever of this corpus, to build on."""
        self._on_open(retriever := open_retriever(name, self._corpus, dtype=self._dtype))
        return lambda claim, limit: [sentence_fields(sentence) for sentence in retriever(claim, limit)]


def _lexical(corpus: Corpus, _argument: str, _dtype: str, *, multi_hop: bool) -> Search:
    return lambda claim, limit: map(sentence_fields, retrieve(corpus, claim, limit, multi_hop=multi_hop).sentences)


class _Hybrid:
    def __init__(self, corpus: Corpus, model: str, dtype: str) -> None:
        self.search = Hybrid(corpus, model, dtype)

    def __call__(self, claim: str, limit: int) -> Iterable[Mapping[str, Any]]:
        return map(sentence_fields, self.search(claim, limit))


class _Chain:
    """`multihop`, whose searches are cached and shared among the cores, and then a trained ranker."""

    def __init__(self, corpus: Corpus, name: str, dtype: str) -> None:
        from fv_harness.retrieval.chain.model import find_folder, load_chain_ranker

        self.folder = find_folder(name)
        self.ranker, self.sha256 = load_chain_ranker(self.folder, name, dtype)
        self._first, self._count = open_retriever("multihop", corpus), self.ranker.settings.candidates

    def __call__(self, claim: str, limit: int) -> Iterable[Mapping[str, Any]]:
        """A deeper search ranks a little differently, so the chain has its own, and does not depend on `limit`."""
        ranking = self.ranker(claim, self._first.corpus, self._first(claim, self._count))
        return map(sentence_fields, ranking + (self._first(claim, limit) if limit > self._count else []))

    def search_ahead(self, requests: Iterable[tuple[Claim, int]]) -> None:
        self._first.search_ahead(
            (claim, depth) for claim, limit in requests for depth in (self._count, max(limit, self._count))
        )


class _UsersOwn:
    """The user's function, with those of our retrievers that their code has opened."""

    def __init__(self, corpus: Corpus, name: str, dtype: str) -> None:
        make = import_object(name)
        self.opened: list[Retriever] = []
        try:
            self._search: Search = make(CorpusView(corpus, dtype, self.opened.append))
        except (Exception, SystemExit) as error:
            raise FvError(f"{name} was called with the corpus, and failed with {describe_error(error)}.") from error
        if not callable(self._search):
            raise FvError(f"{name} returned {type(self._search).__name__}. Return a function of (claim, limit).")

    def __call__(self, claim: str, limit: int) -> Iterable[Mapping[str, Any]]:
        return self._search(claim, limit)


class _Kind(NamedTuple):
    """A family of retrievers.

    Attributes:
        argument: What follows the colon, as messages show it; empty if nothing does, and in brackets if optional.
        make: Takes the corpus, the argument and the dtype. `None` for run files, which go by a claim's id.
        cached: Whether the results are kept on disk, which is safe only for code under `RETRIEVAL_VERSION`.
        parallel: Whether worker processes may each make one. It must be cached, quick to make, and take no argument.
    """

    argument: str
    make: Callable[[Corpus, str, str], Search] | None
    cached: bool
    parallel: bool = False


_KINDS = {
    "bm25": _Kind("", partial(_lexical, multi_hop=False), cached=True, parallel=True),
    "multihop": _Kind("", partial(_lexical, multi_hop=True), cached=True, parallel=True),
    "hybrid": _Kind("[MODEL]", _Hybrid, cached=False),
    "chain": _Kind("FOLDER", _Chain, cached=False),
    "python": _Kind("MODULE:NAME", _UsersOwn, cached=False),
    "trec": _Kind("FILE", None, cached=False),
}


def _parse(name: str) -> tuple[str, str, str]:
    """The kind, its argument and the reranker's model, of which the last two may be empty."""
    match = _NAME.fullmatch(name.strip())
    kind = match["kind"].lower() if match else ""
    wanted = _KINDS[kind].argument if kind in _KINDS else None
    if not match or wanted is None or not (wanted.startswith("[") or bool(match["argument"]) == bool(wanted)):
        forms = ", ".join(f"{key}:{each.argument}".rstrip(":").replace(":[", "[:") for key, each in _KINDS.items())
        raise FvError(f"Unknown retriever {name!r}. Use one of {forms}, optionally with +rerank or +rerank:MODEL.")
    return kind, match["argument"] or "", (match["model"] or RERANKER) if match["rerank"] else ""


def check_retriever_name(name: str) -> None:
    """Refuses an unknown name, without opening anything."""
    _parse(name)


def is_portable(name: str) -> bool:
    """Whether the name means the same on every machine: it has none of the user's files or code in it."""
    return _parse(name)[0] not in ("python", "trec") and not named_paths(name)


def ranker_name(name: str) -> str | None:
    """The folder or Hub id of the chain ranker that has the last word in this retriever, if one has."""
    kind, argument, reranker = _parse(name)
    return argument if kind == "chain" and not reranker else None


def named_paths(name: str) -> list[Path]:
    """The user's files and folders in a retriever's name, whose content may change while the name stays."""
    paths = (Path(part).expanduser() for part in _parse(name)[1:] if part)
    return [path for path in paths if path.exists()]


def open_retriever(name: str, corpus: Corpus, claims: Sequence[Claim] = (), *, dtype: str = "auto") -> "Retriever":
    """The retriever of this name. A run file is read for `claims`, and checked against them.

    Args:
        dtype: The precision of its models, if it has any. `auto` is the fastest, and `float32` the same everywhere.
    """
    return Retriever(corpus, name, claims, dtype)


class Retriever:
    """A retriever with its results checked, and reranked and cached where its name says so.

    Attributes:
        name: Spelled one way, and without the folders of the user's files.
        provenance: What a run records. Its counts of faults grow as claims are searched for.
        sources: The folder or Hub id of each model that it runs, where a training record may lie.
    """

    def __init__(self, corpus: Corpus, name: str, claims: Sequence[Claim] = (), dtype: str = "auto") -> None:
        key, argument, model = _parse(name)
        kind = _KINDS[key]
        self.corpus = corpus
        names_a_model = argument and key in ("hybrid", "chain")
        shown = public_name(str(Path(argument).expanduser())) if names_a_model else Path(argument).name
        self.name = key + (f":{shown}" if shown else "") + (f"+rerank:{public_name(model)}" if model else "")
        self.provenance: dict[str, Any] = {"retriever": self.name}
        self.sources: list[str] = []
        self._reranker = self._load_reranker(model, dtype) if model else None
        self._cache = RetrievalCache(corpus, self.name, self._cached_models()) if kind.cached else None
        self._parallel = kind.make if kind.parallel else None
        self._first: Callable[[Claim, int], list[PageSentence]]
        self._chain: _Chain | None = None
        self._opened: list[Retriever] = []
        if kind.make:
            self._first = partial(self._checked, search := kind.make(corpus, argument, dtype))
            if isinstance(search, _Chain):
                self._chain, self.provenance["retriever_sha256"] = search, search.sha256
                self.sources.append(str(search.folder))
                if reader := search.ranker.reader:
                    self._record("cross_encoder", reader)
            elif isinstance(search, _Hybrid):
                self._record("embedder", search.search.embedder)
                self.provenance["retriever_precision"] = search.search.vectors.precision
            elif isinstance(search, _UsersOwn):
                self._opened = search.opened
                self._record_opened()
        else:
            run = RunFile(Path(argument).expanduser(), corpus, claims)
            self._first = run.find
            self.provenance |= run.provenance

    def __call__(self, text: str, limit: int) -> list[PageSentence]:
        """`find`, for a claim that has no id."""
        return self.find(Claim("", text), limit)

    def find(self, claim: Claim, limit: int) -> list[PageSentence]:
        """Up to `limit` sentences, best first."""
        if self._cache and (stored := self._cache.get(claim.text, limit)) is not None:
            return stored
        return self._finish(claim, limit, self._first(claim, self._depth(limit)))

    def search_ahead(self, requests: Iterable[tuple[Claim, int]]) -> None:
        """Caches what `find` will give for these claims and limits, where all cores can share the work."""
        if self._chain:
            self._chain.search_ahead(requests)
        if not (self._parallel and self._cache):
            return
        distinct = {(claim.text, limit): claim for claim, limit in requests}
        new = [(claim, limit) for (text, limit), claim in distinct.items() if self._cache.get(text, limit) is None]
        asked = [(claim.text, self._depth(limit)) for claim, limit in new]
        results = search_on_all_cores(self._parallel, self.corpus, asked)
        for found, (claim, limit) in zip(
            tqdm(results, "Searching", len(new), unit=" claims", delay=2), new, strict=False
        ):
            self._finish(claim, limit, self._checked(lambda *_, found=found: found, claim, self._depth(limit)))

    def _load_reranker(self, name: str, dtype: str) -> "Reranker":
        # Imported here, as the lexical retrievers need no torch.
        from fv_harness.models.cross_encoder import Reranker

        reranker = Reranker(name, dtype=dtype)
        self._record("reranker", reranker)
        return reranker

    def _record(self, role: str, model: "Reranker | Embedder") -> None:
        self.provenance.setdefault("retriever_weights", {})[role] = model.weights
        self.provenance["retriever_precision"] = model.precision
        self.sources.append(model.name)

    def _record_opened(self) -> None:
        """The models of retrievers that the user's code builds on. It may open one at any time."""
        while self._opened:
            inner = self._opened.pop(0)
            weights = inner.provenance.get("retriever_weights", {})
            if digest := inner.provenance.get("retriever_sha256"):
                weights = weights | {"ranker": digest}
            for role, digest in weights.items():
                self.provenance.setdefault("retriever_weights", {})[f"{inner.name} {role}"] = digest
            if precision := inner.provenance.get("retriever_precision"):
                self.provenance["retriever_precision"] = precision
            self.sources += [source for source in inner.sources if source not in self.sources]

    def _cached_models(self) -> list[str]:
        """The default reranker in float32 goes without saying, so that the caches which hold its results serve."""
        if not self._reranker or (is_pinned(self._reranker.name) and self._reranker.precision == "float32"):
            return []
        return [self._reranker.weights, self._reranker.precision]

    def _depth(self, limit: int) -> int:
        return max(limit, RERANKED) if self._reranker else limit

    def _finish(self, claim: Claim, limit: int, sentences: list[PageSentence]) -> list[PageSentence]:
        self._record_opened()
        if self._reranker:
            [scores] = score_candidates(self._reranker, [claim.text], [sentences])
            sentences = by_score(claim.text, scores)[:limit]
        if self._cache:
            self._cache.put(claim.text, limit, sentences)
        return sentences

    def _checked(self, search: Search, claim: Claim, limit: int) -> list[PageSentence]:
        """Calls a retriever, ours or the user's, with the claim's text alone."""
        which = f"claim {claim.id} ({claim.text[:60]!r})" if claim.id != "" else f"the claim {claim.text[:60]!r}"
        try:
            found = search(claim.text, limit)
            items = list(found) if isinstance(found, Iterable) and not isinstance(found, str | Mapping) else None
        except (Exception, SystemExit) as error:
            raise FvError(f"The retriever {self.name} failed on {which} with {describe_error(error)}.") from error
        sentences: dict[SentenceRef, PageSentence] = {}
        for item in [None] if items is None else items:
            if len(sentences) == limit:
                break
            if fault := _fault(item) if items else f"{type(found).__name__} and not a list":
                raise FvError(
                    f"For {which}, the retriever {self.name} returned {fault}. "
                    "Return a list of dicts with page, line, title and text."
                )
            sentence = self._in_corpus(item, which)
            sentences.setdefault(sentence.ref, sentence)
        return list(sentences.values())

    def _in_corpus(self, item: Any, which: str) -> PageSentence:
        """The sentence with its page spelled as the corpus, and so the scorer, spells it."""
        page = find_page(self.corpus, str(item["page"]))
        ref = SentenceRef(page.id if page else str(item["page"]), int(item["line"]))
        text = dict(page.lines).get(ref.line) if page else None
        if text is None:
            self._count("retriever_unknown_sentences", f"{list(ref)} for {which}, which is not in the corpus")
        elif text.split() != nfc(item["text"]).split():
            self._count("retriever_altered_sentences", f"{list(ref)} for {which} with other text than the corpus's")
        return PageSentence(ref, item["title"], item["text"], bool(item.get("chosen")))

    def _count(self, key: str, example: str) -> None:
        if key not in self.provenance:
            logger.warning(
                "The retriever %s returned %s. A model reads such a sentence as it is, but evidence is scored by "
                "page and line: check them. The run counts these as %s.",
                self.name,
                example,
                key,
            )
        self.provenance[key] = self.provenance.get(key, 0) + 1


def _fault(item: object) -> str | None:
    """What is wrong with a sentence, if anything is."""
    if not isinstance(item, Mapping):
        return f"a list that holds {type(item).__name__}"
    for key, kind in _FIELDS.items():
        if key not in item:
            return f"a sentence without {key!r}"
        if not isinstance(item[key], kind):
            return f"a sentence whose {key!r} is {item[key]!r:.40}"
    return None
