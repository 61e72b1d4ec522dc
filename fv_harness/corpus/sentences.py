"""Cutting text into sentences."""

import itertools
import textwrap

import pysbd

# pysbd's time grows with the square of its input's length.
_WINDOW = 2000


def split_sentences(text: str) -> list[str]:
    """Cuts English text into sentences and loses none of it. A single line break is a space."""
    segmenter = pysbd.Segmenter(language="en", clean=False, char_span=True)
    sentences = []
    for _, lines in itertools.groupby(text.splitlines(), lambda line: not line.strip()):
        paragraph, rest = " ".join(" ".join(lines).split()), ""
        for window in textwrap.wrap(paragraph, _WINDOW, break_on_hyphens=False):
            # The last sentence may go on in the next window.
            piece = f"{rest} {window}".lstrip()
            starts = sorted({0, *(span.start for span in segmenter.segment(piece))})
            sentences += [piece[start:end].strip() for start, end in itertools.pairwise(starts)]
            rest = piece[starts[-1] :]
            if len(rest) > _WINDOW:
                sentences.append(rest)
                rest = ""
        sentences.append(rest)
    return [sentence for sentence in sentences if sentence]
