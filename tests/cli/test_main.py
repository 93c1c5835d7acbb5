"""What every command shares: its answer to a signal, and the encoding of its output."""

import io
import subprocess
import sys

import pytest

from naon_cli.main import COMMANDS, main

# Stands for torch, whose compiled code aborts if an exception passes through it. The real one
# would take seconds, and a signal would only now and then hit such a moment.
FRAGILE = """
import os, signal, time
try:
    signal.raise_signal(signal.{name})
    time.sleep(0.1)
except BaseException:
    os.abort()
"""
# The first heavy import of any command is the fragile one, and then the command waits.
PROGRAM = """
import sys, time, traceback
from naon_cli.main import main

def load():
    {load}
    time.sleep(600)

def heavy(name, *arguments, real=__import__, **options):
    # Waiting inside another import would be a hang, which is another test's.
    places = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    if name.startswith({heavy}) and "<frozen importlib._bootstrap>" not in places:
        load()
    return real(name, *arguments, **options)

import builtins
builtins.__import__ = heavy
main()
"""
HEAVY = ("torch", "naon.backends", "naon.training.run", "naon.evaluation.comparing")
HEAVY += ("naon_export.repository", "naon_export.serving", "naon_export.checking")
LINES = {
    "order": "in.jsonl",
    "repair": "in.jsonl",
    "insert": "in.jsonl --sentence Hello.",
    "score": "in.jsonl -o out.jsonl",
    "stitch": "in.jsonl",
    "app": "--port 0",
    "train": "--train in.jsonl --val in.jsonl --out out",
    "eval": "in.jsonl",
    "compare": "--systems naon --train in.jsonl --val in.jsonl --out out",
    "export": "--out out",
    "serve": "--grpc-port 0 --http-port 0 --metrics-port 0",
    "check": "--server 127.0.0.1:0",
}


def assert_one_line(folder, command, load):
    (folder / "in.jsonl").write_text('["Ann ran.", "Bob sat."]')
    (folder / "program.py").write_text(PROGRAM.format(load=load, heavy=HEAVY))
    line = [sys.executable, "program.py", command, *LINES[command].split()]
    run = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=60)
    said = run.stderr
    if command == "app":
        # It gives its address before it loads a model, so that the page can show a download.
        address, said = said.split("\n", 1)
        assert address.startswith("Open http://127.0.0.1:")
    assert (run.returncode, run.stdout, said.count("\n")) == (1, "", 1), run.stderr
    assert said.startswith(("error: interrupted", "error: stopped"))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_signal_during_an_import_is_one_line(tmp_path, command, name):
    (tmp_path / "fragile.py").write_text(FRAGILE.format(name=name))
    assert_one_line(tmp_path, command, "import fragile")


@pytest.mark.parametrize(
    "body",
    [
        "try: stop()\n    except BaseException: raise RuntimeError('from compiled code')",
        "type('Tensor', (), {'__del__': lambda _: stop()})()",
    ],
    ids=["turned into another error", "lost in a finaliser"],
)
def test_an_interrupt_that_goes_astray_is_one_line(tmp_path, body):
    stop = "import signal; stop = lambda: signal.raise_signal(signal.SIGINT)"
    assert_one_line(tmp_path, "order", f"{stop}\n    {body}")


def test_an_import_that_hangs_is_interrupted_in_the_end(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import signal, time\nsignal.raise_signal(2)\ntime.sleep(600)"
    )
    load = "sys.modules['naon_cli.interrupts']._PATIENCE = 0.1; import stuck"
    assert_one_line(tmp_path, "order", load)


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])
@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_is_printed_in_any_code_page(monkeypatch, command, encoding):
    out = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "argv", ["naon", *command.split(), "--help"])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 0
    assert out.buffer.getvalue().startswith(b"Usage: naon")
