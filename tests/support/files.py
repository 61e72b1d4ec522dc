"""Writing small data files, and running `fv` in this process."""

import json
import zipfile

from fv_harness.cli import main


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def fever_claim(claim_id, text, label="NOT ENOUGH INFO", *sets):
    evidence = [[[1, 1, page, line] for page, line in refs] for refs in sets or [[(None, None)]]]
    return {"id": claim_id, "claim": text, "label": label, "evidence": evidence}


def write_fever(folder, claims, pages, split="paper_dev"):
    """`pages` maps an id to its `lines` field."""
    write_jsonl(folder / "fever" / f"{split}.jsonl", claims)
    with zipfile.ZipFile(folder / "fever" / "wiki-pages.zip", "w") as archive:
        records = [{"id": page, "text": "", "lines": lines} for page, lines in {"": "", **pages}.items()]
        archive.writestr("wiki-pages/wiki-001.jsonl", "\n".join(map(json.dumps, records)))
        archive.writestr("__MACOSX/wiki-pages/._wiki-001.jsonl", b"\x00\x05\x16\x07")


def fv(capsys, *arguments):
    """The standard output of a command that must succeed."""
    status = main(list(map(str, arguments)))
    output = capsys.readouterr()
    assert status == 0, output.err
    return output.out


def fv_error(capsys, *arguments):
    """The one line of a command that must fail."""
    capsys.readouterr()
    assert main(list(map(str, arguments))) == 1
    output = capsys.readouterr()
    assert output.out == ""
    (line,) = output.err.splitlines()
    return line
