import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import pytest

from fv_harness.benchmarks import downloads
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
        server.paths.append(self.path)
        self.send_response(server.faults.pop(0) if server.faults else 206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : server.stop][: server.at_a_time])


def official_file(server):
    return OfficialFile("fever", f"{server.url}/claims.jsonl", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    monkeypatch.setattr(downloads, "sleep", (waits := []).append)
    return waits


@pytest.fixture
def server(data_dir):
    with serving(Handler) as server:
        server.content, server.stop, server.at_a_time, server.resumes = CONTENT, None, None, True
        server.faults, server.ranges, server.paths = [], [], []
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
    server.faults = [404]
    with pytest.raises(FvError, match=r"HTTP 404.*FV_DATA_DIR/fever/claims.jsonl"):
        fetch(official_file(server))


def test_no_network_says_where_to_put_the_file(data_dir, waits):
    with serving(Handler) as closed:
        file = official_file(closed)
    with pytest.raises(FvError, match=r"cannot be reached.*FV_DATA_DIR/fever/claims.jsonl"):
        fetch(file)
    assert waits == [1, 2, 4]


def test_a_busy_server_is_tried_again_after_longer_waits(server, waits):
    server.faults = [503, 429, 500]
    assert fetch(official_file(server)).read_bytes() == CONTENT
    assert waits == [1, 2, 4]


def test_a_line_that_keeps_dropping_is_resumed_while_bytes_arrive(server):
    server.at_a_time = 70_000
    assert fetch(official_file(server)).read_bytes() == CONTENT
    assert len(set(server.ranges)) == len(server.ranges) > 4


@pytest.mark.parametrize("status", [404, 503])
def test_a_mirror_stands_in_and_is_held_to_the_same_hash(server, status):
    file = replace(official_file(server), mirrors=(f"{server.url}/mirror?download=1",))
    server.faults, server.content = [status, 200, 404], CONTENT[::-1]
    with pytest.raises(FvError, match=r"claims.jsonl answered HTTP 404; .*mirror.* wrong SHA-256"):
        fetch(file)
    server.faults, server.content, server.paths = [status], CONTENT, []
    assert fetch(file).read_bytes() == CONTENT
    assert server.paths == ["/claims.jsonl", "/mirror?download=1"]


def test_a_login_page_does_not_cost_what_has_arrived(server):
    server.stop = 200_000
    with pytest.raises(FvError, match="cut off"):
        fetch(official_file(server))
    server.content, server.resumes = b"<html>Log in</html>", False
    with pytest.raises(FvError, match="login page"):
        fetch(official_file(server))
    server.content, server.resumes, server.stop = CONTENT, True, None
    assert fetch(official_file(server)).read_bytes() == CONTENT
    assert server.ranges[-1] is not None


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
