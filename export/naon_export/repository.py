"""Adding one version of a model to a Triton repository, without harm to what is there.

Everything is written in a folder apart and renamed into place, parts before what needs them.
The manifest commits a version: until it is there, the next export replaces the other parts.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from naon.backends.local.cores import usable_cores
from naon.backends.remote.wire import FORMAT, check_name
from naon.errors import NaonError, UsageError
from naon.storage.folder import load_model
from naon.storage.locate import locate_model
from naon_export import configs
from naon_export.scripting import check_torch, script_model
from naon_export.targets import Target, tuning_for

CONFIG = "config.pbtxt"
RECORD = "export.json"
_STAGING = ".naon-partial"
_TEXT_MODEL = b"from naon_export.text_model import TritonPythonModel  # noqa: F401\n"


@dataclass(frozen=True)
class VersionRecord:
    """What a version holds, for operators and for later exports."""

    format: int
    fingerprint: str
    system: str
    target: str
    precision: str
    torch: str

    def to_bytes(self) -> bytes:
        return f"{json.dumps(asdict(self), indent=2)}\n".encode()


def export_model(
    model: str | os.PathLike[str],
    repository: Path,
    *,
    target: Target = "portable",
    name: str = "naon",
    version: int = 1,
    text: bool = False,
) -> VersionRecord:
    """Doing the same export again adds only what is missing."""
    if not 0 < version < 10**18:
        raise UsageError(f"the version is {version}; use a number above 0, of 18 digits at most")
    check_name(name)
    check_torch()
    loaded = load_model(locate_model(model), to_run=True)
    system = loaded.network.config.system
    if not loaded.network.system.servable:
        raise NaonError(
            f'the system "{system}" runs in process only; '
            "use it with --model, or export a model of another system"
        )
    if (repository / "config.json").exists() or (repository / CONFIG).exists():
        raise NaonError(f"{repository} is a model's own folder; give --out a folder for models")
    tuning = tuning_for(target, usable_cores())
    texts = configs.by_folder(name, version, tuning, text)
    repository.mkdir(parents=True, exist_ok=True)
    with FileLock(repository / ".naon-lock"), _staging(repository) as staging:
        for folder in texts:
            _check_ours(repository / folder, target)
        held = _held(repository, name, version, loaded.fingerprint)
        if version < max(_versions(repository, name), default=version):
            del texts[name]
        scripts, export = script_model(loaded, target, tuning, version)
        record = VersionRecord(
            FORMAT, loaded.fingerprint, system, target, export.precision, export.torch
        )
        for folder, config in texts.items():
            _write(staging / folder / CONFIG, f"{configs.header(target)}\n{config}".encode())
            # An ensemble's version needs no file, but object stores and git drop an empty folder.
            _write(staging / folder / str(version) / RECORD, record.to_bytes())
        for part, script in scripts.items():
            _write(staging / f"{name}_{part}" / str(version) / "model.pt", script)
        for part in ("encoder", "decoder"):
            _write(staging / f"{name}_{part}" / "warmup" / "lengths", configs.WARM_UP_LENGTHS)
        if text:
            _write(staging / f"{name}_text" / str(version) / "model.py", _TEXT_MODEL)
        for folder in texts:
            _place(staging / folder, repository / folder, version, replace=held is None)
        if name in texts and not _offers(repository / name, version):
            (staging / name / CONFIG).replace(repository / name / CONFIG)
    return held or record


@contextmanager
def _staging(repository: Path) -> Iterator[Path]:
    """An empty folder from which a rename reaches the repository.

    Triton takes even a hidden folder for a model, so this one moves beside the repository, where
    a killed export's remains do no harm. From a mount point it can't, and stays inside.
    """
    repository = repository.resolve()
    staging, beside = repository / _STAGING, repository.parent / f".{repository.name}{_STAGING}"
    for remains in (staging, beside):
        shutil.rmtree(remains, ignore_errors=True)
    staging.mkdir()
    with suppress(OSError):
        staging = staging.rename(beside)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _versions(repository: Path, name: str) -> list[int]:
    folders = (record.parent.name for record in repository.glob(f"{name}_manifest/*/{RECORD}"))
    return [int(folder) for folder in folders if folder.isdecimal()]


def _offers(ensemble: Path, version: int) -> bool:
    return f"versions: [{version}]" in (ensemble / CONFIG).read_text(errors="replace")


def _check_ours(folder: Path, target: Target) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    config = folder / CONFIG
    first = config.read_text(errors="replace").partition("\n")[0] if config.is_file() else ""
    if not first.startswith(configs.HEADER):
        raise NaonError(f"{folder} wasn't written by `naon export`; choose another --name")
    if not first.startswith(f"{configs.HEADER}{FORMAT},"):
        raise NaonError(
            f"{folder} has {first[2:].partition(',')[0]}, and this release writes format "
            f"{FORMAT}; upgrade naon, or choose another --name"
        )
    if first.rstrip() != configs.header(target):
        raise NaonError(
            f"{folder} is for --target {first.split()[-1]}, and a name's versions share their "
            "settings; use that target, or another --name"
        )


def _held(repository: Path, name: str, version: int, fingerprint: str) -> VersionRecord | None:
    """The record of this version, if the repository has it already."""
    path = repository / f"{name}_manifest" / str(version) / RECORD
    if not path.exists():
        return None
    unused = f"--version {max(_versions(repository, name)) + 1}"
    try:
        record = VersionRecord(**json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise NaonError(f"{path} is damaged; export with {unused}") from error
    if record.fingerprint != fingerprint:
        raise NaonError(
            f"{repository} has another model, {record.fingerprint}, as {name}:{version}; "
            f"export this one with {unused}"
        )
    return record


def _write(path: Path, data: bytes) -> None:
    """It is on the disk before any rename shows it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _place(staged: Path, folder: Path, version: int, replace: bool) -> None:
    """Move in what `folder` lacks. An operator's changes to its config stay."""
    if not (folder / CONFIG).exists():
        staged.replace(folder)
        return
    if replace and (folder / str(version)).exists():
        (folder / str(version)).replace(staged.with_name(f"{staged.name}.left-over"))
    # The version comes last, since its arrival is what makes a polling server load it.
    for entry in sorted(staged.iterdir(), reverse=True):
        if not (folder / entry.name).exists():
            entry.replace(folder / entry.name)
