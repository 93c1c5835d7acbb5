"""A `--model` value → a model folder. Importing this doesn't import torch."""

import hashlib
import json
import os
import re
from pathlib import Path

from naon.errors import NaonError
from naon.storage.cache import download_cause

PACKAGED = Path(__file__).parent.parent / "packaged"
PACKAGED_NAMES = ("default", "fast", "large", "multilingual")
FORMAT_KEY = "naon_format"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def check_format(found: object, known: int, where: object) -> None:
    """A release reads all earlier formats, and refuses later ones."""
    if found not in range(1, known + 1):
        raise NaonError(f"{where} has format {found}, and this release reads {known}; upgrade naon")


def is_ours(config_file: Path) -> bool:
    """Whether this `config.json` describes a NAON model, as against a transformers one."""
    try:
        return FORMAT_KEY in json.loads(config_file.read_bytes())
    except (OSError, ValueError, TypeError):
        return False


def fingerprint(folder: Path) -> str:
    """A hash of all that decides the model's results. The config holds the hash of any base."""
    config = json.loads((folder / "config.json").read_bytes())
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode())
    digest.update((folder / "tokenizer.json").read_bytes())
    for file in config["weights"]:
        with (folder / Path(file).name).open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _from_hub(name: str) -> Path | None:
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        if not is_ours(Path(hf_hub_download(name, "config.json"))):
            return None
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.md"]))
    except Exception as error:  # The hub's client lets several libraries' errors through.
        reason = download_cause(error)
        raise NaonError(
            f'no model folder "{name}", and the Hugging Face Hub didn\'t give one ({reason}); '
            "check the path or the id"
        ) from error


def is_packaged(name: object) -> bool:
    """These names always mean the package's models; a folder of such a name is `./NAME`."""
    return name in PACKAGED_NAMES


def local_folder(name: str) -> Path:
    """Where `name` points on this machine, whether or not anything is there."""
    return PACKAGED / name if is_packaged(name) else Path(name).expanduser()


def find_model(name: str | os.PathLike[str]) -> Path | None:
    """The folder of the NAON model called `name`, or None if `name` isn't one."""
    name = os.fspath(name)
    folder = local_folder(name)
    if is_packaged(name):
        base = json.loads((folder / "config.json").read_bytes()).get("base")
        if not base or base.get("packaged"):
            return folder
        from naon.storage.bases import Base, whole_folder

        return whole_folder(folder, Base(**base), fingerprint(folder))
    if folder.exists():
        return folder if is_ours(folder / "config.json") else None
    return _from_hub(name) if _HUB_ID.fullmatch(name) else None


def locate_model(name: str | os.PathLike[str]) -> Path:
    if (folder := find_model(name)) is None:
        raise NaonError(
            f'no NAON model "{os.fspath(name)}"; use {", ".join(PACKAGED_NAMES)}, '
            "or the folder or hub id of a model that `naon train` wrote"
        )
    return folder
