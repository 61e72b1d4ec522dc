"""HTML, PDF and Office files as Markdown, through xberg, which the `documents` extra installs."""

import asyncio
import importlib.util
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fv_harness._util.files import read_text
from fv_harness.corpus.layout import nfc
from fv_harness.errors import FvError, first_line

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
        raise FvError(f"{file} needs the documents extra. Install it with: pip install 'fv_harness[documents]'")


def markdown_pages(file: Path) -> list[str]:
    """The text of each page of a PDF; any other file is one page. Nothing is cached, fetched or read from pictures."""
    import xberg

    kind = CONVERTED[file.suffix.lower()]
    content = nfc(read_text(file)).encode() if kind == "text/html" else file.read_bytes()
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
    if not any(map(str.strip, pages)):
        raise FvError(
            f"{file} has no text that can be read: it may be scanned or damaged. Run OCR on it, or remove it."
        )
    return [_SUPERSCRIPT.sub(r"\1", page) for page in pages]
