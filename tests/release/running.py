"""Running commands as a user does, and comparing what they give with what the release gave."""

import io
import json
import shlex
import shutil
import signal
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from naon_cli.main import main

ADAPTED_BASE = "example/tiny-bert"
# Confidences and scores are rounded to four decimals, and CPUs differ far below that.
TOLERANCE = 3e-4


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def naon(line, program=main):
    """Runs a command line in this process, which spares importing torch again."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with (
            patch.object(sys, "argv", ["naon", *shlex.split(line)]),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as stopped,
        ):
            program()
    finally:
        signal.signal(signal.SIGTERM, handler)
    return Run(stopped.value.code, *(text.buffer.getvalue().decode() for text in (out, err)))


def succeed(line):
    run = naon(line)
    assert run.status == 0, run.err
    return run


def expected(name):
    """The command that made a fixture, and what the release gave for it."""
    return json.loads(Path("expected", f"{name}.json").read_bytes())


@contextmanager
def hub_with_base(cache):
    """The Hub's client is offline, and its cache has the folder `base` as `ADAPTED_BASE`."""
    repository, commit = Path(cache, f"models--{ADAPTED_BASE.replace('/', '--')}"), 40 * "a"
    shutil.copytree("base", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    with patch.multiple("huggingface_hub.constants", HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE=True):
        yield


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def answers(orderer, documents):
    """Each document's order and score, as JSON would hold them."""
    results = {"order": orderer.order_many(documents), "score": orderer.score_many(documents)}
    return json.loads(json.dumps({name: list(map(asdict, each)) for name, each in results.items()}))


def assert_matches(found, stored, *, new_keys=True, where=""):
    """Floats need only be close. With `new_keys`, an object may have gained keys."""
    if isinstance(stored, dict):
        assert found.keys() >= stored.keys() if new_keys else found.keys() == stored.keys(), where
        for key, value in stored.items():
            assert_matches(found[key], value, new_keys=new_keys, where=f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for index, value in enumerate(stored):
            assert_matches(found[index], value, new_keys=new_keys, where=f"{where}[{index}]")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, abs=TOLERANCE), where
    else:
        assert found == stored, where
