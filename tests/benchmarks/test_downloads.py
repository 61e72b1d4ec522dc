import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import pytest

from fv_harness.benchmarks.downloads import OfficialFile, fetch, identify
from fv_harness.errors import FvError
from tests.support.hub import serving

CONTENT = bytes(range(256)) * 2000


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, asked = self.server, self.headers.get("Range")
        server.ranges.append(asked)
        start = int(asked[6:-1]) if asked and server.resumes else 0
        self.send_response(server.status or (206 if start else 200))
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : server.stop])


def official_file(server):
    return OfficialFile("fever", f"{server.url}/claims.jsonl", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(data_dir):
    with serving(Handler) as server:
        server.content, server.stop, server.status, server.resumes, server.ranges = CONTENT, None, None, True, []
        yield server


def test_callers_at_once_share_one_download(server):
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(fetch, [official_file(server)] * 3))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 3
    assert server.ranges == [None]


@pytest.mark.parametrize("resumes", [True, False])
def test_a_cut_off_download_says_so_and_goes_on_from_there(server, resumes):
    server.stop, server.resumes = 200_000, resumes
    with pytest.raises(FvError, match=r"cut off.*resume"):
        fetch(official_file(server))
    server.stop = None
    assert fetch(official_file(server)).read_bytes() == CONTENT
    assert 100_000 < int(server.ranges[1][6:-1]) <= 200_000


@pytest.mark.parametrize(
    "content", [CONTENT[::-1], b"<html>Log in</html>", CONTENT * 2], ids=["same size", "short", "long"]
)
def test_a_wrong_download_is_discarded(server, content):
    server.content = content
    with pytest.raises(FvError, match="wrong"):
        fetch(official_file(server))
    server.content = CONTENT
    assert fetch(official_file(server)).read_bytes() == CONTENT


def test_a_missing_file_says_where_to_put_one(server):
    server.status = 404
    with pytest.raises(FvError, match=r"HTTP 404.*FV_DATA_DIR/fever/claims.jsonl"):
        fetch(official_file(server))


def test_no_network_says_where_to_put_the_file(data_dir):
    with serving(Handler) as closed:
        file = official_file(closed)
    with pytest.raises(FvError, match=r"cannot be reached.*FV_DATA_DIR/fever/claims.jsonl"):
        fetch(file)


def test_a_download_changed_later_is_noticed(server):
    fetch(official_file(server)).write_bytes(b"other")
    with pytest.raises(FvError, match="has changed"):
        fetch(official_file(server))


def test_a_supplied_file_is_used_and_its_origin_known(server, data_dir, caplog):
    path = data_dir / "fever" / "claims.jsonl"
    path.parent.mkdir()
    path.write_bytes(CONTENT)
    assert identify(official_file(server)).origin == "official"
    assert identify(replace(official_file(server), sha256=None)).origin == "unchecked"
    path.write_bytes(b"a subset")
    assert identify(official_file(server)).origin == "unofficial"
    assert "not the official file" in caplog.text
    assert server.ranges == []


def test_a_mistyped_data_folder_starts_no_download(server, data_dir):
    data_dir.rmdir()
    with pytest.raises(FvError, match="FV_DATA_DIR"):
        fetch(official_file(server))
