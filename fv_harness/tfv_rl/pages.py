"""PolitiFact's page markup."""

from bs4 import BeautifulSoup, Tag

from fv_harness.errors import FvError
from fv_harness.tfv_rl.articles import Article, one_line, read_rating, split_article

# The statement's markup repeats for related checks; only the page's own is extra large.
_STATEMENT = ".m-statement--is-xlarge"
# The thumbnail beside this picture can carry another rating in its alt text.
_METER = ".m-statement__meter picture img[alt]"
_NOT_PROSE = "section, aside, figure, script, style, .m-statement"
_BLOCKS = "p, div, li, blockquote, tr, br, h1, h2, h3, h4, h5, h6"
_LISTED = ".m-statement:not(.m-statement--boxed) .m-statement__quote a[href]"
_BREAK = "\u2029"


def parse_page(html: str | bytes) -> Article:
    """The fact-check on a page."""
    page = BeautifulSoup(html, "html.parser")
    statement, body = _required(page, _STATEMENT), _required(page, "article.m-textblock")
    claim = one_line(_required(statement, ".m-statement__quote").get_text())
    rating = read_rating(_required(statement, _METER)["alt"])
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
        speaker=_text(statement, ".m-statement__name"),
        date=_text(page, ".m-author__date"),
        url=str(address["content"]) if address else None,
    )


def listed_links(html: str | bytes) -> list[str]:
    """The addresses of the fact-checks on a page of the list, without those in its sidebars."""
    return [str(link["href"]) for link in BeautifulSoup(html, "html.parser").select(_LISTED)]


def _required(parent: Tag, selector: str) -> Tag:
    if (element := parent.select_one(selector)) is None:
        raise FvError(f"not a PolitiFact fact-check in the markup that we know: it has no `{selector}`.")
    return element


def _text(parent: Tag, selector: str) -> str | None:
    element = parent.select_one(selector)
    return one_line(element.get_text()) or None if element else None
