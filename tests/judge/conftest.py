"""A mock of an OpenAI-compatible server on loopback."""

import json
import math
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from stsjax import Judge
from stsjax.judge import client


def token(text, alternatives=None):
    top = [
        {"token": each, "logprob": math.log(p) if p else -9999.0}
        for each, p in (alternatives or {text: 1}).items()
    ]
    return {"token": text, "logprob": top[0]["logprob"], "top_logprobs": top}


def completion(content, tokens=None):
    message = {"role": "assistant", "content": content}
    return {"choices": [{"index": 0, "message": message, "logprobs": tokens and {"content": tokens}}]}


def texts_of(body):
    return json.JSONDecoder().raw_decode(body["messages"][-1]["content"])[0]


class Server(ThreadingHTTPServer):
    """It replies with `reply(body, texts)`: a completion, a text, or a status with any headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.keys, self.reply = [], set(), lambda body, texts: "4"
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.judge = Judge("mock", self.url)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.add(self.headers["Authorization"])
        reply = self.server.reply(body, texts_of(body))
        status, headers = (
            reply if isinstance(reply, tuple) else (reply, {}) if isinstance(reply, int) else (200, {})
        )
        failure = {"error": {"message": f"Refused {self.headers['Authorization']}"}}
        data = json.dumps(
            failure if status != 200 else reply if isinstance(reply, dict) else completion(reply)
        ).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data), "Retry-After-Ms": 1}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, request):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(client, "RETRIES", 2)
    with Server() as running:
        running.judge = Judge(request.node.name, running.url)  # A port may come again, and find old verdicts.
        Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()
