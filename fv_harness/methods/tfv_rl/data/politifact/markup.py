"""PolitiFact's page markup, before and since its redesign of 2026.

It has met one real page, from May 2023, and neither a real ruling section nor a real list page. The selectors for 2026
come from public scrapers and have met only pages written for the tests; no date is read there. Markup that it does not
know is an error.
"""

from typing import NamedTuple

from bs4 import BeautifulSoup, Tag

from fv_harness.claims import one_line
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.data.articles import Article, read_rating, split_article


class _Markup(NamedTuple):
    """One design's CSS selectors, and the path of its list's later pages.

    Attributes:
        statement: The page's own, as the same markup repeats for related checks. It holds the next three.
    """

    statement: str
    claim: str
    meter: str
    speaker: str
    body: str
    listed: str
    list_page: str


_MARKUPS = (
    _Markup(
        statement=".m-statement--is-xlarge",
        claim=".m-statement__quote",
        # The thumbnail beside this picture can carry another rating in its alt text.
        meter=".m-statement__meter picture img[alt]",
        speaker=".m-statement__name",
        body="article.m-textblock",
        listed=".m-statement:not(.m-statement--boxed) .m-statement__quote a[href]",
        list_page="/factchecks/list/?page={}",
    ),
    _Markup(
        statement=".pf-statement-lg",
        claim=".pf-statement-quote",
        meter=".pf-statement-meter img[alt]",
        speaker=".pf-statement-person",
        body=".m-textblock",
        listed="a.pf-statement-quote[href]",
        list_page="/factchecks/list/page/{}/",
    ),
)
FIRST_LIST_PAGE = _MARKUPS[0].list_page.format(1)

_NOT_PROSE = "section, aside, figure, script, style, .m-statement, [class*=pf-statement]"
_BLOCKS = "p, div, li, blockquote, tr, br, h1, h2, h3, h4, h5, h6"
_BREAK = "\u2029"


def parse_page(html: str | bytes) -> Article:
    """The fact-check on a page."""
    page = BeautifulSoup(html, "html.parser")
    markup = next((each for each in _MARKUPS if page.select_one(each.statement)), _MARKUPS[0])
    statement, body = _required(page, markup.statement), _required(page, markup.body)
    claim = one_line(_required(statement, markup.claim).get_text())
    rating = read_rating(_required(statement, markup.meter)["alt"])
    for element in body.select(_NOT_PROSE):
        element.extract()
    for element in body.select(_BLOCKS):
        element.insert_before(_BREAK)
        element.insert_after(_BREAK)
    paragraphs = [text for text in body.get_text().split(_BREAK) if not text.strip().startswith("RELATED")]
    address = page.select_one('meta[property="og:url"][content]')
    return Article(
        claim,
        rating,
        *split_article(paragraphs),
        speaker=_text(statement, markup.speaker),
        date=_text(page, ".m-author__date"),
        url=str(address["content"]) if address else None,
    )


def read_list(html: str | bytes) -> tuple[list[str], str]:
    """The addresses of the fact-checks on a page of the list, and the path of its pages with {} for the number."""
    page = BeautifulSoup(html, "html.parser")
    markup = next((each for each in _MARKUPS if page.select_one(each.listed)), _MARKUPS[0])
    return [str(link["href"]) for link in page.select(markup.listed)], markup.list_page


def _required(parent: Tag, selector: str) -> Tag:
    if (element := parent.select_one(selector)) is None:
        raise FvError(f"not a PolitiFact fact-check in the markup that we know: it has no `{selector}`.")
    return element


def _text(parent: Tag, selector: str) -> str | None:
    element = parent.select_one(selector)
    return one_line(element.get_text()) or None if element else None
