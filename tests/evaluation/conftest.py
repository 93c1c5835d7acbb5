import json
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from naon_cli.main import main
from tiny import STAGES, toy_documents, write_documents


@pytest.fixture
def naon(monkeypatch, capsys):
    """Runs the program in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["naon", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def measure(naon):
    """What a successful `naon eval --json` prints."""

    def run(*arguments):
        result = naon("eval", *arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return run


@pytest.fixture
def jsonl(tmp_path):
    def write(name, records):
        (tmp_path / name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return tmp_path / name

    return write


@pytest.fixture
def documents(tmp_path):
    return write_documents(tmp_path / "documents.jsonl", toy_documents(12, seed=7))


def _solve(prompt):
    """Orders toy sentences by their first word, as a flawless language model would."""
    given = json.loads(prompt.partition("\n\n")[2])
    labelled = given if isinstance(given, dict) else {str(k): s for k, s in enumerate(given, 1)}
    ranked = sorted(labelled, key=lambda label: STAGES.index(labelled[label].split(",")[0].lower()))
    return " ".join(labelled[label] for label in ranked) + "\nOrder: " + ", ".join(ranked)


class _Endpoint(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.listings.append(self.headers)
        self._send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        stub = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stub.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        if fault := stub.faults.pop(len(stub.requests), None):
            self._send(*fault)
        else:
            reply = stub.answer(body["messages"][0]["content"])
            self._send(200, {"choices": [{"message": {"role": "assistant", "content": reply}}]})

    def _send(self, status, body, headers=()):
        data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        plain = {"Content-Length": len(data), "Content-Type": "application/json"}
        self.send_response(status)
        for name, value in (plain | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch, tmp_path):
    """A chat endpoint on loopback. `faults[k]` is the status and body for the kth request."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "NAON_LLM_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Endpoint) as stub:
        stub.url = f"http://127.0.0.1:{stub.server_port}/v1"
        stub.models, stub.requests, stub.faults, stub.answer = ["stub"], [], {}, _solve
        stub.listings = []
        Thread(target=stub.serve_forever, args=(0.01,), daemon=True).start()
        yield stub
        stub.shutdown()
