import json
import subprocess
import sys
from dataclasses import dataclass

import pytest

from naon.engine import Engine
from naon.jobs.clients import Client
from naon_cli.main import main
from outputs import without_warnings
from tiny import toy_documents


@dataclass
class Run:
    status: int
    out: str
    stderr: str

    @property
    def err(self):
        return without_warnings(self.stderr)

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def naon(orderer, monkeypatch, capsys):
    """Runs a command line in this process. The tiny model is loaded once, for all of them."""
    monkeypatch.setattr(Engine, "open", lambda _: orderer._pipeline)
    monkeypatch.setattr(Client, "close", lambda _: None)

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["naon", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def spawn(tiny_model):
    """Starts a command line in a process of its own, which doesn't outlive the test."""
    started = []

    def start(line, **options):
        command = [sys.executable, "-m", "naon_cli", *line.split(), "--model", str(tiny_model)]
        started.append(subprocess.Popen(command, **({"stderr": subprocess.PIPE} | options)))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def corpus(tmp_path):
    """Writes toy documents with ids from `first`. Those with odd ids are reversed."""

    def write(name="in.jsonl", count=60, first=0):
        records = [
            {"id": i, "sentences": sentences[:: -1 if i % 2 else 1]}
            for i, sentences in enumerate(toy_documents(count, seed=first), first)
        ]
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return records

    return write
