"""`make test-install`: what a user gets from a plain `pip install`, in a new environment.

It downloads several gigabytes, so it is no part of `make test`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from contextlib import contextmanager
from email import message_from_bytes
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from tiny import toy_documents, write_documents

ROOT = Path(__file__).parent.parent
# Add a release here, and to pyproject.toml, once `.ci/run` has passed with it.
TESTED_TORCH = {"2.13.0", "2.14.1"}
DOCUMENTS = 2000
MAX_WHEEL_BYTES, MAX_FILE_BYTES = 140 << 20, 50_000_000
# An empty file takes the place of any constraints that pip is set up with. Its indexes stay.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {
    "PIP_CONSTRAINT": os.devnull
}


def run(*command):
    print("$", *command, flush=True)
    done = subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout


def build_wheel(pip):
    """From the tracked files alone, as `pip install git+...` does."""
    for name in run("git", "-C", ROOT, "ls-files", "-z").rstrip("\0").split("\0"):
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("source", name))
    run(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir=dist", "./source")
    (wheel,) = Path("dist").glob("*.whl")
    print(f"the wheel has {wheel.stat().st_size:,} bytes")
    assert wheel.stat().st_size < MAX_WHEEL_BYTES
    with zipfile.ZipFile(wheel) as archive:
        assert max(file.file_size for file in archive.infolist()) < MAX_FILE_BYTES
    return wheel


def check_torch_range(pip, wheel):
    """Of all the releases on offer, the wheel itself admits only tested ones."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        needs = map(Requirement, message_from_bytes(archive.read(name)).get_all("Requires-Dist"))
    (wanted,) = (need.specifier for need in needs if need.name == "torch")
    listing = re.search(r"Available versions: (.*)", run(pip, "index", "versions", "torch"))
    offered = {Version(release).public for release in listing[1].split(", ")}
    admitted = set(wanted.filter([*offered, "99"]))
    print(f"torch: the newest is {max(offered, key=Version)}; the wheel admits {sorted(admitted)}")
    assert admitted <= TESTED_TORCH


def order_all(program, *options):
    lines = run(program, "in.jsonl", *options).splitlines()
    records = [json.loads(line) for line in lines]
    assert [record["id"] for record in records] == list(range(DOCUMENTS))
    for record in records:
        assert sorted(record["naon"]["sentences"]) == sorted(record["sentences"])
    return [record["naon"]["order"] for record in records]


@contextmanager
def serving(naon, repository):
    ports = ["--grpc-port=0", "--http-port=0", "--metrics-port=0"]
    command = [naon, "serve", repository, *ports]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                print(line, end="", flush=True)
                if ready := re.match(r"ready: gRPC (\S+),", line):
                    yield ready[1]
                    return
            sys.exit("the server didn't start")
        finally:
            server.terminate()


def main():
    venv.create("env", with_pip=True, symlinks=True)
    pip, python, naon, order = (f"env/bin/{n}" for n in ("pip", "python", "naon", "naon-order"))
    ENVIRONMENT["XDG_CACHE_HOME"] = os.path.abspath("cache")
    wheel = build_wheel(pip)
    check_torch_range(pip, wheel)
    run(pip, "install", "--quiet", "--no-compile", wheel)
    torch = run(python, "-c", "import torch; print(torch.__version__)").strip()
    assert Version(torch).public in TESTED_TORCH

    assert len(run(order, ROOT / "examples" / "shuffled.jsonl").splitlines()) == 4
    write_documents(Path("in.jsonl"), toy_documents(DOCUMENTS))
    here = order_all(order, "--model=fast", "--device=cpu")
    run(naon, "export", "--model=fast", "--target=cpu", "--out=repository")
    with serving(naon, "repository") as address:
        run(naon, "check", "--server", address)
        there = order_all(order, "--server", address)
    same = sum(a == b for a, b in zip(here, there, strict=True))
    print(f"torch {torch} ordered {DOCUMENTS} documents both ways, {same} of them alike")
    assert same >= 0.95 * DOCUMENTS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="naon-install-") as scratch:
        os.chdir(scratch)
        main()
