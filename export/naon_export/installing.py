"""Finding a tritonserver, or setting one up in the user's cache folder from NVIDIA's wheel."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from naon.errors import NaonError
from naon.storage.cache import cache_folder

# Under NumPy 2 this server reports that it is ready and returns empty tensors.
PACKAGES = ("nvidia-pytriton==0.7.0", "numpy==1.26.4")
# The releases for which both have wheels.
PYTHONS = ("3.11", "3.12")
_MIN_GLIBC = (2, 35)
_SITE = Path("lib", f"python{sysconfig.get_python_version()}", "site-packages")
_SERVER = _SITE / "pytriton" / "tritonserver"
# The server's Python ignores PYTHONPATH. Its own NumPy comes first, then the caller's packages.
_BORROW = (
    "import os, site; "
    "list(map(site.addsitedir, filter(None, os.environ.get('NAON_SITE', '').split(':'))))\n"
)
_STAND_IN = "from naon_export.stand_in import TritonPythonModel\n"
_ELSEWHERE = "run NVIDIA's container on a repository from `naon export`"


@dataclass(frozen=True)
class Triton:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    """Changes to this process's."""


def on_path() -> str | None:
    return shutil.which("tritonserver")


def find_triton(report: Callable[[str], object] = lambda _: None) -> Triton:
    if program := on_path():
        return Triton([os.path.abspath(program)])
    folder = install(report)
    server = folder / _SERVER
    # The Python backend runs in the environment of the first `python3` on PATH.
    ahead = {"PATH": str(folder / "bin"), "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR")}
    environment = {
        name: os.pathsep.join(filter(None, [first, os.environ.get(name)]))
        for name, first in ahead.items()
    }
    return Triton(
        [str(server / "bin" / "tritonserver"), f"--backend-directory={server / 'backends'}"],
        environment | {"NAON_SITE": os.pathsep.join(map(os.path.abspath, sys.path))},
    )


def check_platform() -> None:
    system, python = f"{platform.system()} {platform.machine()}", sysconfig.get_python_version()
    if system != "Linux x86_64":
        raise NaonError(f"NVIDIA's server wheel is for Linux x86_64, not {system}; {_ELSEWHERE}")
    library, release = platform.libc_ver()
    if library != "glibc" or tuple(map(int, release.split(".")[:2])) < _MIN_GLIBC:
        raise NaonError(f"NVIDIA's server wheel needs glibc 2.35 or later; {_ELSEWHERE}")
    if python not in PYTHONS:
        raise NaonError(
            f"NVIDIA's server wheel works with Python {' or '.join(PYTHONS)}, not {python}; "
            f"use one of those, or {_ELSEWHERE}"
        )


def install(report: Callable[[str], object] = lambda _: None) -> Path:
    """A virtual environment that holds the server. It appears whole, by a rename, or not at all."""
    check_platform()
    python = sysconfig.get_python_version()
    cache = cache_folder()
    interpreter = hashlib.sha256(os.fsencode(Path(sys.executable).resolve())).hexdigest()[:8]
    folder = cache / f"tritonserver-2.51-python{python}-{interpreter}"
    if _whole(folder):
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if _whole(folder):
            return folder
        report(f"setting up Triton in {folder}, once; this downloads about 60 MB")
        for stale in [folder, *cache.glob(f"{folder.name}.partial-*")]:
            shutil.rmtree(stale, ignore_errors=True)
        # A killed run's pip may still be writing, so each run has a folder of its own.
        partial = cache / f"{folder.name}.partial-{os.getpid()}"
        try:
            venv.create(partial, symlinks=True)
            _download(partial)
            (partial / _SITE / "naon.pth").write_text(_BORROW)
            server = partial / _SERVER
            stub = server / "python_backend_stubs" / python / "triton_python_backend_stub"
            shutil.copy(stub, server / "backends" / "python")
            (server / "backends" / "pytorch").mkdir()
            (server / "backends" / "pytorch" / "model.py").write_text(_STAND_IN)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _whole(folder: Path) -> bool:
    needed = ["bin/tritonserver", "backends/pytorch/model.py"]
    return all((folder / _SERVER / file).is_file() for file in needed)


def _download(partial: Path) -> None:
    python = sys.executable
    if find_spec("pip") is None:
        python = str(partial / "bin" / "python")
        subprocess.run([python, "-m", "ensurepip"], capture_output=True)
    options = [
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--upgrade",
        f"--target={partial / _SITE}",
    ]
    # The project's constraints pin NumPy 2, and aren't meant for this folder.
    environment = {name: value for name, value in os.environ.items() if name != "PIP_CONSTRAINT"}
    pip = subprocess.run(
        [python, "-m", "pip", "install", *options, *PACKAGES],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if pip.returncode:
        lines = pip.stderr.strip().splitlines() or [f"status {pip.returncode}"]
        errors = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
        reason = (errors or lines)[-1]
        raise NaonError(
            f"pip couldn't install Triton ({reason}); check the network and the disk, "
            "or put a tritonserver on PATH"
        )
