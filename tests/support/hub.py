"""A local stand-in for the Hub's HTTP API: enough to upload a repository and load it by id."""

import base64
import hashlib
import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

REPO = r"(?P<kind>models|datasets|spaces)/(?P<repo>[^/]+/[^/]+)"


class Hub:
    def __init__(self, root, url):
        self.root, self.url = root, url
        self.created = []
        self.private = set()

    def folder(self, repo_id, kind="models"):
        return self.root / "repos" / kind / repo_id

    def add(self, repo_id, source, kind="models"):
        shutil.copytree(source, self.folder(repo_id, kind))

    @property
    def env(self):
        """Points a subprocess at this server, with empty caches."""
        home = self.root / "home"
        return {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")} | {
            "HF_TOKEN": "hf_standin",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }


def _files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _commit(folder):
    state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in _files(folder)]
    return hashlib.sha1(repr(state).encode()).hexdigest()


def _blob(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, value, status=200, headers=()):
        is_file = isinstance(value, Path)
        body = b"" if is_file else (value if isinstance(value, str) else json.dumps(value)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(value.stat().st_size if is_file else len(body)))
        for name, header in dict(headers).items():
            self.send_header(name, header)
        self.end_headers()
        if self.command != "HEAD" and is_file:
            with value.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)
        elif self.command != "HEAD":
            self.wfile.write(body)

    def missing(self, code, **headers):
        self.reply({"error": code}, 404, {"X-Error-Code": code, **headers})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if path == "/api/whoami-v2":
            return self.reply({"name": "org", "type": "user", "orgs": [], "auth": {"accessToken": {"role": "write"}}})
        api = re.fullmatch(rf"/api/{REPO}(?:/revision/[^/]+|(?P<tree>/tree/[^/]+)/?(?P<file>.*))?", path)
        match = api or re.fullmatch(r"/(?:(?P<kind>datasets|spaces)/)?(?P<repo>.+?)/resolve/[^/]+/(?P<file>.+)", path)
        folder = match and self.server.hub.folder(match["repo"], match["kind"] or "models")
        if not folder or not folder.is_dir():
            return self.missing("RepoNotFound")
        commit, target = _commit(folder), folder / (match["file"] or "")
        if not target.exists():
            return self.missing("EntryNotFound", **{"X-Repo-Commit": commit})
        if not api:
            return self.reply(target, headers={"X-Repo-Commit": commit, "ETag": f'"{_blob(target)}"'})
        names = {str(file.relative_to(folder)): file for file in _files(target)}
        if api["tree"]:
            entries = [{"type": "file", "path": n, "size": f.stat().st_size, "oid": _blob(f)} for n, f in names.items()]
            return self.reply(entries)
        info = {"id": match["repo"], "sha": commit, "private": match["repo"] in self.server.hub.private}
        return self.reply(info | {"siblings": [{"rfilename": name} for name in names]})

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            unknown = re.search(r"^license: (?!apache-2|cc-by|llama|mit$|unknown$)", json.loads(body)["content"], re.M)
            errors = [{"message": '"license" must be one of the known ids'}] if unknown else []
            if errors and self.headers["Accept"] == "text/plain":
                return self.reply(f"- Error: {errors[0]['message']}", 400)
            return self.reply({"errors": errors, "warnings": []}, 400 if errors else 200)
        if path == "/api/repos/create":
            request = json.loads(body)
            kind, repo = f"{request.get('type') or 'model'}s", f"{request['organization'] or 'org'}/{request['name']}"
            if repo.startswith("forbidden/"):
                return self.reply({"error": "No rights in this namespace"}, 403)
            hub.created.append(request)
            if request.get("visibility") == "private" and not hub.folder(repo, kind).exists():
                hub.private.add(repo)
            hub.folder(repo, kind).mkdir(parents=True, exist_ok=True)
            return self.reply({"url": f"{hub.url}/{'' if kind == 'models' else kind + '/'}{repo}"})
        match = re.fullmatch(rf"/api/{REPO}/(?P<action>preupload|commit)/.+", path)
        if not match:
            return self.missing("RepoNotFound")
        if match["action"] == "preupload":
            files = json.loads(body)["files"]
            return self.reply({"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]})
        folder = hub.folder(match["repo"], match["kind"])
        for operation in map(json.loads, body.splitlines()):
            target = folder / operation["value"].get("path", "")
            if operation["key"] == "file":
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(base64.b64decode(operation["value"]["content"]))
            elif operation["key"] == "deletedFile":
                target.unlink()
        commit = _commit(folder)
        return self.reply({"commitUrl": f"{hub.url}/{match['repo']}/commit/{commit}", "commitOid": commit})


@contextmanager
def serving(handler):
    """Serves on a free loopback port for the length of the block."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def running_hub(root):
    with serving(Handler) as server:
        server.hub = Hub(root, server.url)
        yield server.hub
