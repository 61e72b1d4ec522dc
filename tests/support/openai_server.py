"""A local OpenAI-compatible server whose replies a test scripts."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support.hub import serving


@dataclass
class Reply:
    content: object = None
    status: int = 200
    finish_reason: str = "stop"
    refusal: str | None = None
    delay: float = 0
    raw: bytes | None = None
    headers: dict = field(default_factory=dict)

    def body(self):
        if self.raw is not None:
            return self.raw
        text = self.content if isinstance(self.content, str | None) else json.dumps(self.content)
        if self.status != 200:
            return json.dumps({"error": {"message": text}}).encode()
        message = {"role": "assistant", "content": text, "refusal": self.refusal}
        choice = {"index": 0, "finish_reason": self.finish_reason, "message": message, "text": text}
        return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}).encode()


OUT_OF_QUOTA = Reply(status=429, raw=b'{"error": {"message": "No credit is left.", "code": "insufficient_quota"}}')


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": self.server.models}).encode())

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request | {"path": self.path, "authorization": self.headers["Authorization"]})
            server.headers.append(str(self.headers))
            reply = server.script.pop(0) if server.script else server.answer(request)
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        time.sleep(reply.delay)
        with server.lock:
            server.busy -= 1
        with suppress(ConnectionError):  # The client has timed out.
            self.send_response(reply.status)
            for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body())


def material(request):
    return json.loads(request["messages"][1]["content"])


def obliging(request):
    """A valid reply to each of the teacher's questions."""
    given = material(request)
    if "earlier_faults" in given:
        step = {"text": given["reasoning"], "labels": [{"fact": 1, "verdict": "REFUTES"}], "evidence": [1]}
        return Reply({"facts": [given["claim"]], "steps": [step]})
    if "steps" in given:
        return Reply({"feedback": "", "consistency": 0.9})
    if "answer" in given:
        return Reply({"reasons": "", "consistency": 5, "grammar": 4, "logic": 3, "correctness": None})
    if "queries" in given:
        return Reply({"scores": [0.5] * len(given["queries"])})
    return Reply({"queries": [given["claim"]]})


@contextmanager
def openai_server(*script, answer=obliging):
    """Gives the replies of `script` in order, and then those of `answer`."""
    with serving(Handler) as server:
        server.script, server.answer, server.requests = list(script), answer, []
        server.models, server.headers = [], []
        server.lock, server.busy, server.busiest = threading.Lock(), 0, 0
        server.base_url = f"{server.url}/v1"
        yield server
