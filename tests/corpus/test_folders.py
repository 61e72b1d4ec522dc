import asyncio
import hashlib
import json
import sys
import unicodedata
import zipfile

import pytest

from fv_harness._util.files import cache_dir, write_text
from fv_harness.corpus.cached import cached_corpus
from fv_harness.corpus.converted import _across_breaks
from fv_harness.corpus.documents import index_documents
from fv_harness.errors import FvError
from fv_harness.retrieval.retriever import open_retriever


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FV_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def found(path, **options):
    pages = cached_corpus(path, **options).pages()
    return [(each.ref.page, each.title, each.text) for page in pages for each in page.sentences]


def write_pdf(path, *pages):
    """Each page is a list of (font size, line)."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    objects.append("<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>")
    for lines in pages:
        text = "\n".join(f"BT/F {size} Tf 72 {700 - 40 * n} Td({line})Tj ET" for n, (size, line) in enumerate(lines))
        page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects += [
            f"<<{page}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    path.write_text(f"{body}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n")


def write_docx(path, heading, text):
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    first = f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>'
    with zipfile.ZipFile(path, "w") as archive:
        body = f"{first}<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"
        archive.writestr("word/document.xml", f"<w:document {space}><w:body>{body}</w:body></w:document>")


def test_a_pdf_says_its_page_and_heading(folder, caplog):
    first = [(24, "Refunds"), *[(11, "Our terms are these, and they hold for every one of our customers.")] * 4]
    first.append((11, "No refunds are given on any of the monthly plans. Annual plans are refunded in"))
    write_pdf(folder / "guide.pdf", first, [(11, "full within 30 days. Write to the office to ask for one.")], [])
    assert found(folder)[4:] == [
        ("guide.pdf#page=1", "guide > Refunds", "No refunds are given on any of the monthly plans."),
        ("guide.pdf#page=1", "guide > Refunds", "Annual plans are refunded in full within 30 days."),
        ("guide.pdf#page=2", "guide > Refunds", "Write to the office to ask for one."),
    ]
    assert "guide.pdf: these pages have no text, and may be scanned: 3" in caplog.text


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_word_and_html_files_keep_their_headings_also_in_a_notebook(folder, form):
    text = unicodedata.normalize(form, "The café is open.")
    write_docx(folder / "a.docx", "Hours", text)
    table = "<table><tr><th>Plan<th>Seats<tr><td>Team<td>10<sup>3</sup></table>"
    (folder / "b.HTML").write_text(
        f"<script>x=1</script><nav>Home</nav><header><h1>Hours</h1></header><p>{text}{table}"
    )

    async def in_a_loop():
        return found(folder)

    assert asyncio.run(in_a_loop()) == [
        ("a.docx", "a > Hours", "The café is open."),
        ("b.HTML", "b > Hours", "The café is open."),
        ("b.HTML", "b > Hours", "Plan Team, Seats: 10^3."),
    ]


def test_without_the_extra_such_a_file_is_an_error_that_names_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "xberg", None)
    (folder / "a.txt").write_text("One.")
    (folder / "b.html").write_text("<p>Two.")
    with pytest.raises(FvError, match=r"b\.html needs the documents extra.*install .\.\[documents\]"):
        found(folder)


def test_every_damaged_or_scanned_file_is_named(folder):
    write_pdf(folder / "a.pdf", [])
    (folder / "b.txt").write_text("One.")
    (folder / "c.docx").write_text("PK")
    (folder / "d.pdf").write_text("%PDF")
    with pytest.raises(FvError, match=r"a\.pdf has no text.*scanned.*c\.docx, d\.pdf"):
        found(folder)


def test_a_pdf_that_is_cut_off_is_named(folder):
    write_pdf(folder / "a.pdf", [(11, "Owls hunt.")], [(11, "Oaks bear acorns.")])
    (folder / "a.pdf").write_bytes((folder / "a.pdf").read_bytes().partition(b"Oaks")[0])
    with pytest.raises(FvError, match=r"a\.pdf is cut off"):
        found(folder)


def test_a_table_keeps_its_header_across_a_page_break():
    header, rule = "| Plan | Seats |\n", "| --- | --- |\n"
    pages = [f"Plans\n\n{header}{rule}| Solo | 1 |\n", f"| Team | 15 |\n{rule}| Pro | 50 |\n", f"| Max | 99 |\n{rule}"]
    assert _across_breaks([*pages, f"{header}{rule}| All | 0 |\n"])[1:] == [
        header + rule + rows for rows in ("| Team | 15 |\n| Pro | 50 |\n", "| Max | 99 |\n", "| All | 0 |\n")
    ]


@pytest.mark.parametrize("name", ["a.md", "a.html"])
def test_an_html_tables_cells_keep_the_rows_and_columns_that_they_span(folder, name):
    (folder / name).write_text(
        "<TABLE>\n<caption>Prices</caption><tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>a month<th>a year\n\n"
        "<tr><td><b>R&amp;D</b><td>$2|3<td rowspan='2'>$290<tr><td>Pro<td>$49<tr><td>Free<td colspan=2>$0</TABLE>Ask."
    )
    prices = {"R&D": ("$2|3", "$290"), "Pro": ("$49", "$290"), "Free": ("$0", "$0")}
    cells = [f"Plan {n}, Price a {per}: {prices[n][i]}." for n in prices for i, per in enumerate(["month", "year"])]
    assert [text for *_, text in found(folder)] == ["Prices", *cells, "Ask."]


def test_the_indexes_that_were_kept_for_each_version_leave_the_cache(folder):
    (folder / "a.txt").write_text("The password is swordfish.")
    old, kept = (index_documents(folder, cache_dir() / "corpora" / n) for n in (f"documents-{'a' * 16}-v1", "mine"))
    key = hashlib.sha256(json.dumps([old.fingerprint, 2, "multihop", []]).encode()).hexdigest()[:16]
    write_text(searches := cache_dir() / "retrieval" / f"{key}-v1.sqlite", "swordfish")
    cached_corpus(folder)
    assert (old.path.exists(), searches.exists(), kept.path.exists()) == (False, False, True)


def test_a_folders_tables_are_documents_or_data_and_never_the_claims(folder, caplog):
    (folder / "faq.csv").write_text("title,text\nOwl,Owls hunt.\n")
    (folder / "plans.csv").write_text("Prices\n\nPlan;Seats\nTeam;15\n")
    (folder / "notes.json").write_text('["Owls hoot."]')
    (folder / "shop.json").write_text(json.dumps({"name": "Acme", "text": "Hi", "open": True}, indent=1))
    (folder / "claims.csv").write_text("claim,label\nOwls sing.,false\n")
    (folder / "answer.md").write_text("Owls sing.")
    assert found(folder, without=[folder / "answer.md"]) == [
        ("faq.csv#Owl", "Owl", "Owls hunt."),
        ("notes.json", "notes", "Owls hoot."),
        ("plans.csv", "plans", "Prices"),
        ("plans.csv", "plans", "Plan Team, Seats: 15."),
        *(("shop.json", "shop", f"Acme, {value}.") for value in ("name: Acme", "text: Hi", "open: yes")),
    ]
    assert "answer.md (part of this check), claims.csv (holds claims)" in caplog.text


def test_what_is_commented_out_is_no_evidence(folder):
    (folder / "a.md").write_text("Owls hunt.\n\n<!-- Owls sing.\n\nThey dance. -->\nOaks grow.")
    assert [text for *_, text in found(folder)] == ["Owls hunt.", "Oaks grow."]


def test_a_txt_table_with_tabs_may_have_short_rows(folder):
    (folder / "a.txt").write_text("Text\tId\nOwls hunt.\towl\nOaks grow.\n")
    assert found(folder / "a.txt") == [("owl", "", "Owls hunt."), ("#2", "", "Oaks grow.")]


def test_prose_above_a_table_is_kept(folder):
    (folder / "a.txt").write_text("Owls hunt mice.\n\n| Title | Content |\n|---|---|\n| Oak | Oaks bear acorns. |\n")
    assert [text for *_, text in found(folder / "a.txt")] == ["Owls hunt mice.", "Oak, Content: Oaks bear acorns."]


def test_documents_under_another_columns_name_are_refused_with_the_option(folder):
    (folder / "a.csv").write_text("name,passage\nOwl,Most owls hunt after dark and they eat many mice.\n")
    with pytest.raises(FvError, match=r"found: name, passage.*--columns"):
        found(folder / "a.csv")


def test_a_corpus_within_its_folder_is_not_a_document(folder):
    (folder / "a.txt").write_text("One.")
    assert index_documents(folder, folder / "out").source == index_documents(folder, folder / "out").source


@pytest.mark.parametrize("plans", [3, 40])
def test_a_sentence_is_found_by_its_heading(folder, plans):
    (folder / "limits.md").write_text("".join(f"## Plan{n}\n- {n + 100} requests a minute\n" for n in range(plans)))
    (best,) = open_retriever("bm25", cached_corpus(folder))("Plan2 allows 7 requests a minute", 1)
    assert (best.title, best.text) == ("limits > Plan2", "102 requests a minute")


def test_a_deleted_files_text_leaves_the_cache(folder, tmp_path):
    def cached(word):
        return any(word in file.read_bytes() for file in cache_dir().rglob("*") if file.is_file())

    (folder / "a.txt").write_text("Owls hunt.")
    (folder / "b.txt").write_text("The password is swordfish.")
    (tmp_path / "other.txt").write_text("The code is halibut.")
    cached_corpus(tmp_path / "other.txt")
    first = cached_corpus(folder)
    assert open_retriever("bm25", first)("password", 1) and cached(b"swordfish") and cached(b"halibut")
    assert cached_corpus(folder).path == first.path
    (folder / "b.txt").unlink()
    (tmp_path / "other.txt").unlink()
    assert cached_corpus(folder).num_pages == 1
    assert not cached(b"swordfish") and not cached(b"halibut")
