"""The frozen weights under a model's adapters, which its folder may leave out."""

import filecmp
import hashlib
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from naon.errors import NaonError
from naon.storage.atomic import replacing
from naon.storage.cache import cache_folder, download_cause
from naon.storage.pretrained import load_pretrained

BASE_FILE = "base.safetensors"
Tensors = dict[str, Tensor]


def digest(*files: Tensors) -> str:
    found = hashlib.sha256()
    for weights in files:
        for name in sorted(weights):
            found.update(name.encode())
            found.update(weights[name].detach().contiguous().numpy().data)
    return found.hexdigest()


@dataclass(frozen=True)
class Base:
    hub_id: str
    sha256: str
    """The `digest` of the weights, as `naon.models.transformer.Transformer` names them."""
    revision: str | None = None
    packaged: bool = False
    """Whether it is the rounded copy that comes with `default`, and so is never fetched."""

    def load(self, folder: Path) -> list[Tensors]:
        """Its files: from `folder`, or unless it is packaged, from the cache or the hub."""
        if self.packaged:
            if files := self._read(*sorted(folder.glob("base-*.safetensors"))):
                return files
            raise NaonError(f"the base in {folder} is damaged or incomplete; install naon again")
        if files := self._read(folder / BASE_FILE) or self._read(self.cache_file):
            return files
        self.cache_file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.cache_file.with_suffix(".lock")):
            if files := self._read(self.cache_file):
                return files
            weights = self._fetch()
            with replacing(self.cache_file) as partial:
                save_file(weights, partial)
        return [weights]

    @property
    def cache_file(self) -> Path:
        # The hash is part of a path, and comes from a file that anyone may have written.
        return cache_folder() / "bases" / f"{bytes.fromhex(self.sha256).hex()[:16]}.safetensors"

    def _read(self, *paths: Path) -> list[Tensors] | None:
        with suppress(FileNotFoundError, SafetensorError):
            if digest(*(files := list(map(load_file, paths)))) == self.sha256:
                return files
        return None

    def _fetch(self) -> Tensors:
        logging.getLogger("naon").warning(
            "this model builds on %s; fetching it once, for %s", self.hub_id, cache_folder()
        )
        # The second time passes over the Hub client's own cache, which may be the damaged one.
        for afresh in (False, True):
            try:
                weights = load_pretrained(self.hub_id, self.revision, afresh).weights
            except NaonError as error:
                if afresh:
                    raise NaonError(
                        f"this model builds on {self.hub_id}, which couldn't be fetched "
                        f"({download_cause(error)}); mend that, or run the model once on a "
                        f"machine with a network, and copy its ~/.cache/naon to {cache_folder()}"
                    ) from error
            else:
                if digest(weights) == self.sha256:
                    return weights
        raise NaonError(
            f"the hub's {self.hub_id} isn't the one that this model was trained on; "
            "use another model"
        )


def whole_folder(adapters: Path, base: Base, fingerprint: str) -> Path:
    """A copy of this model folder in the cache, with its base inside, so that it works anywhere."""
    folder = cache_folder() / "models" / f"{adapters.name}-{fingerprint}"
    if not base.cache_file.exists():
        base.load(folder)
    sources = {folder / file.name: file for file in adapters.iterdir() if file.is_file()}
    if base.cache_file.exists():
        sources[folder / BASE_FILE] = base.cache_file
    if stale := [copy for copy, file in sources.items() if not _same(copy, file)]:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            for copy in stale:
                with replacing(copy) as partial:
                    _copy(sources[copy], partial)
    return folder


def _same(copy: Path, file: Path) -> bool:
    return copy.exists() and (copy.samefile(file) or filecmp.cmp(copy, file))


def _copy(file: Path, copy: Path) -> None:
    """The cache's own files are linked, where the file system can."""
    copy.unlink()
    if file.is_relative_to(cache_folder()):
        with suppress(OSError):
            return os.link(file, copy)
    shutil.copyfile(file, copy)
    return None
