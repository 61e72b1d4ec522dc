"""HTML, PDF and Office files as Markdown, through xberg, which the `documents` extra installs.

A damaged, cut-off or scanned file is an error. A PDF's headings and tables are inferred from its layout, so a table
without a ruled grid may be read as running text.
"""

import asyncio
import importlib.util
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fv_harness._util.files import printable, read_text
from fv_harness._util.tables import listed
from fv_harness.corpus.html_tables import without_spans
from fv_harness.corpus.layout import nfc
from fv_harness.corpus.sentences import sentence_spans
from fv_harness.errors import FvError, first_line

logger = logging.getLogger(__name__)

# A scan may carry a stamp or a page number as text.
_MOST_WORDS_ON_A_SCAN = 20
_LAST_HEADER = re.compile(r"^(\|.*\n)(\|[-|: ]+\n)(?:\|.*\n)*+\s*\Z", re.MULTILINE)
_FIRST_HEADER = re.compile(r"\s*(\|.*\n)(\|[-|: ]+\n)")
_SUPERSCRIPT = re.compile(r"(\^[^^\s]+)\^")
_OFFICE = "application/vnd.openxmlformats-officedocument"
CONVERTED = {
    ".html": "text/html",
    ".htm": "text/html",
    ".pdf": "application/pdf",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".doc": "application/msword",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".rtf": "application/rtf",
}


def require_converter(file: Path) -> None:
    """Refuses a file that needs the extra, if that is not installed."""
    if not importlib.util.find_spec("xberg"):
        raise FvError(f"{file} needs the documents extra. Install it with: pip install '.[documents]'")


def markdown_pages(file: Path) -> list[str]:
    """The text of each page of a PDF; any other file is one page. Nothing is cached, fetched or read from pictures."""
    import xberg

    kind = CONVERTED[file.suffix.lower()]
    content = without_spans(nfc(read_text(file))).encode() if kind == "text/html" else file.read_bytes()
    if kind == "application/pdf" and b"%%EOF" not in content.rstrip(b"\0")[-2048:]:  # xberg would read it as gibberish.
        raise FvError(f"{file} is cut off, or is no PDF. Get the file again.")
    config = xberg.ExtractionConfig(
        output_format="markdown",
        use_cache=False,
        disable_ocr=True,
        enable_quality_processing=False,
        pages=xberg.PageConfig(extract_pages=True),
        content_filter=xberg.ContentFilterConfig(include_footnotes=True, strip_repeating_text=False),
        html_options=xberg.ConversionOptions(
            extract_metadata=False,
            sup_symbol="^",
            skip_images=True,
            exclude_selectors=["nav"],
            preprocessing=xberg.PreprocessingOptions(enabled=False),
        ),
    )
    source = xberg.ExtractInput(kind="bytes", bytes=content, mime_type=kind)
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs an event loop.
            (result,) = thread.submit(lambda: asyncio.run(xberg.extract(source, config))).result().results
    except Exception as error:
        raise FvError(f"{file} is damaged or has a password ({first_line(error)}). Save it again.") from None
    pages = [page.content for page in result.pages or ()]
    if kind != "application/pdf":
        # Where xberg has to compose accents, the whole comes as plain text, and only its pages as Markdown.
        lost_form = pages and any(each.source == "output_format" for each in result.processing_warnings)
        pages = ["\n\n".join(pages) if lost_form else result.content]
    pdf = result.metadata.format.pdf if kind == "application/pdf" and result.metadata.format else None
    scans = (pdf.scanned_pages if pdf else None) or ()
    blank = [n for n, text in enumerate(pages, 1) if len(text.split()) <= (_MOST_WORDS_ON_A_SCAN if n in scans else 0)]
    if len(blank) == len(pages):
        raise FvError(
            f"{file} has no text that can be read: it may be scanned or damaged. Run OCR on it, or remove it."
        )
    if blank:
        named = listed(map(str, blank))
        logger.warning("%s: these pages have no text, and may be scanned: %s.", printable(str(file)), named)
    return _across_breaks([_SUPERSCRIPT.sub(r"\1", page) for page in pages])


def _across_breaks(pages: list[str]) -> list[str]:
    """A sentence belongs to the page where it starts, and a table that goes on gets its header again."""
    for after in range(1, len(pages)):
        before, page = pages[after - 1].rstrip(), pages[after]
        if page[:1].islower() and before:
            _, end = sentence_spans(page)[0]
            pages[after - 1 : after + 1] = f"{before} {page[:end]}", page[end:]
        first = _FIRST_HEADER.match(page)
        last = first and _LAST_HEADER.search(f"{before}\n")
        if first and last and first[1] != last[1] and first[2].count("|") == last[2].count("|"):
            pages[after] = last[1] + last[2] + first[1] + page[first.end() :]
    return pages
