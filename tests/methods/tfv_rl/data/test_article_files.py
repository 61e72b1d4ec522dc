import json
from dataclasses import replace
from functools import partial

import pandas
import pytest

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.data.article_files import read_articles, source_files
from fv_harness.methods.tfv_rl.data.articles import Article, split_article
from fv_harness.methods.tfv_rl.data.politifact.markup import read_list
from tests.support.articles import article, page, write_articles

RECORD = article(rating="mostly-false")
EVIDENCE, RULING = tuple(RECORD["paragraphs"][:3]), tuple(RECORD["paragraphs"][4:])
ARTICLE = Article(RECORD["claim"], "mostly-false", EVIDENCE, RULING, RECORD["speaker"])
HEAD = {key: RECORD[key] for key in ("claim", "rating", "speaker")}
TEXT = "\n".join(RECORD["paragraphs"])
SUMMARY = "If Your Time is short\nThe mayor is wrong.\n"


@pytest.mark.parametrize(
    "record",
    [
        RECORD,
        RECORD | {"rating": " Mostly False "},
        RECORD | {"rating": "BARELY_TRUE"},
        {key.title(): value for key, value in RECORD.items()},
        HEAD | {"text": "\r\n\r\n".join(RECORD["paragraphs"])},
        HEAD | {"text": " ".join(RECORD["paragraphs"])},
        HEAD | {"text": "".join(RECORD["paragraphs"])},
        HEAD | {"text": TEXT, "paragraphs": None, "date": float("nan"), "url": " "},
        HEAD | {"text": TEXT, "paragraphs": [], "evidence": "", "thinking": ""},
        HEAD | {"text": TEXT, "thinking": float("nan")},
        HEAD | {"text": TEXT.replace("Our ruling", "**Our ruling**")},
        HEAD | {"text": TEXT.replace("Our ruling", "## Our ruling")},
        HEAD | {"text": TEXT.replace("Our ruling\n", "### __Our Ruling:__ ")},
        HEAD | {"text": f"{SUMMARY}See the sources for this fact-check\n{TEXT}"},
        HEAD | {"evidence": list(EVIDENCE), "thinking": " ".join(RULING)},
        HEAD | {"evidence": " ".join(EVIDENCE), "thinking": list(RULING)},
    ],
)
def test_each_way_of_writing_a_record_gives_the_same_article(tmp_path, record):
    expected = replace(ARTICLE, explicit="evidence" in record and "text" not in record)
    assert read_articles(write_articles(tmp_path / "own.jsonl", [record])) == [expected]


@pytest.mark.parametrize("name", ["own.csv", "own.xlsx", "own.parquet", "own.jsonl.gz"])
def test_any_kind_of_table_gives_the_same_article(tmp_path, name):
    table = pandas.DataFrame([RECORD])
    writers = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}
    writers.get(name[4:], partial(table.to_json, orient="records", lines=True))(tmp_path / name, index=False)
    assert list(map(read_articles, source_files([tmp_path]))) == [[ARTICLE]]


def test_a_speaker_that_is_nan_is_no_speaker(tmp_path):
    (read,) = read_articles(write_articles(tmp_path / "own.jsonl", [RECORD | {"speaker": float("nan")}]))
    assert read.speaker is None


def test_fin_facts_author_is_not_taken_for_the_speaker(tmp_path):
    record = {"title": RECORD["claim"], "label": "barely-true", "author": "A reporter", "posted": "May 2, 2024"}
    (tmp_path / "scrape.json").write_text(json.dumps([record | {"paragraphs": RECORD["paragraphs"]}]))
    assert read_articles(tmp_path / "scrape.json") == [replace(ARTICLE, speaker=None, date="May 2, 2024")]


def test_a_page_gives_its_own_statement_and_none_of_the_related_ones(tmp_path):
    (tmp_path / "saved.HTML").write_text(page(RECORD))
    assert read_articles(tmp_path / "saved.HTML") == [replace(ARTICLE, date="May 2, 2024")]


def test_the_real_saved_page_is_read(real_data):
    path = real_data / "politifact" / "saved_page.html"
    (read,) = read_articles(path)
    assert (read.rating, read.speaker, read.date) == ("false", "TikTok posts", "May 31, 2023")
    assert "rainbow in a sprinkler" in read.claim
    assert (len(read.evidence), read.ruling) == (21, ())
    assert len(read_list(path.read_bytes())[0]) == 11


def test_a_mention_of_a_rating_is_no_heading_and_an_abbreviation_ends_no_sentence():
    paragraphs = ["Our rating: False, that time.", "We asked Gov.", "Reed about our ruling.", "OUR RULING:", "It fell."]
    assert split_article(paragraphs) == ((paragraphs[0], "We asked Gov. Reed about our ruling."), ("It fell.",))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (RECORD | {"rating": "unproven"}, "unknown rating 'unproven'"),
        (RECORD | {"paragraphs": [1, 2]}, "must be text"),
        (HEAD | {"evidence": ["A."]}, "'thinking' is missing"),
        (HEAD | {"text": SUMMARY + TEXT}, "Delete it from the text"),
        ({"rating": "true", "text": "A."}, "'claim' is missing"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, record, cause):
    with pytest.raises(FvError, match=f"own.jsonl, line 2: .*{cause}"):
        read_articles(write_articles(tmp_path / "own.jsonl", [RECORD, record]))


def test_a_source_that_is_absent_or_empty_is_an_error(tmp_path):
    with pytest.raises(FvError, match="does not exist"):
        source_files([tmp_path / "absent"])
    with pytest.raises(FvError, match="holds no"):
        source_files([tmp_path])
    (tmp_path / "own.jsonl").touch()
    with pytest.raises(FvError, match="holds no article"):
        read_articles(tmp_path / "own.jsonl")
