"""Finds a page by its id as other tools spell it."""

from fv_harness.corpus.layout import Page, nfc, page_name
from fv_harness.corpus.store import Corpus


def find_page(corpus: Corpus, page_id: str) -> Page | None:
    """The page with this id, with spaces for underscores or the reverse; failing that, the only one of this title.

    The title finds FEVER's `Fargo_-LRB-film-RRB-` as `Fargo_(film)`.
    """
    spaced = " ".join(nfc(page_id).replace("_", " ").split())
    for spelling in dict.fromkeys([page_id, spaced, spaced.replace(" ", "_")]):
        if page := corpus.page(spelling):
            return page
    namesakes = corpus.named([name])[0] if (name := page_name(spaced)) else []
    titled = [page for page in map(corpus.page_at, namesakes) if page.title == spaced]
    return titled[0] if len(titled) == 1 else None
