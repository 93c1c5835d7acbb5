"""The frozen weights under a model's adapters, which its folder may leave to the hub."""

import hashlib
import json
import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from naon.errors import NaonError
from naon.storage.atomic import replacing
from naon.storage.cache import cache_folder
from naon.storage.pretrained import load_pretrained

BASE_FILE = "base.safetensors"


@dataclass(frozen=True)
class Base:
    hub_id: str
    sha256: str
    """Of the weights as `naon.models.transformer.Transformer` holds them, whatever file they
    came in."""

    @classmethod
    def of(cls, hub_id: str, weights: dict[str, Tensor]) -> "Base":
        digest = hashlib.sha256()
        for name in sorted(weights):
            digest.update(name.encode())
            digest.update(weights[name].detach().contiguous().numpy().data)
        return cls(hub_id, digest.hexdigest())

    def load(self, folder: Path) -> dict[str, Tensor]:
        """From the model's own folder if they are there, or else from the cache."""
        file = folder / BASE_FILE if (folder / BASE_FILE).exists() else self.cached()
        try:
            weights = load_file(file)
            if Base.of(self.hub_id, weights) == self:
                return weights
        except SafetensorError:
            pass
        raise NaonError(
            f"{file} is damaged; delete it and {cache_folder() / 'bases'}, "
            f"and {self.hub_id} will be fetched again"
        )

    def cached(self) -> Path:
        """The file in the cache, which the first call fetches."""
        # The hash is part of a path, and comes from a file that anyone may have written.
        file = cache_folder() / "bases" / f"{bytes.fromhex(self.sha256).hex()[:16]}.safetensors"
        if file.exists():
            return file
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                weights = self._fetch()
                with replacing(file) as partial:
                    save_file(weights, partial)
        return file

    def _fetch(self) -> dict[str, Tensor]:
        from huggingface_hub import constants

        logging.getLogger("naon").warning(
            "this model builds on %s; fetching it once, for %s", self.hub_id, cache_folder()
        )
        try:
            weights = load_pretrained(self.hub_id).weights
        except NaonError as error:
            offline = constants.HF_HUB_OFFLINE
            cause = "HF_HUB_OFFLINE is set" if offline else "the Hugging Face Hub didn't give it"
            raise NaonError(
                f"this model builds on {self.hub_id}, and {cause}; "
                f"run the model once on a machine with a network, and copy that machine's "
                f"~/.cache/naon to {cache_folder()}"
            ) from error
        if Base.of(self.hub_id, weights) != self:
            raise NaonError(
                f"the hub's {self.hub_id} isn't the one that this model was trained on; "
                "delete it from the Hugging Face cache and try again, or use another model"
            )
        return weights


def whole_folder(adapters: Path) -> Path:
    """A copy of this model folder in the cache, with its base inside, so that it works anywhere."""
    files = sorted(file for file in adapters.iterdir() if file.is_file())
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    folder = cache_folder() / "models" / f"{adapters.name}-{digest[:16]}"
    if (folder / BASE_FILE).exists():
        return folder
    base = Base(**json.loads((adapters / "config.json").read_bytes())["base"]).cached()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        # The base comes last, and so marks the folder as whole.
        if not (folder / BASE_FILE).exists():
            for file in files:
                with replacing(folder / file.name) as partial:
                    shutil.copyfile(file, partial)
            try:
                os.link(base, folder / BASE_FILE)
            except OSError:
                with replacing(folder / BASE_FILE) as partial:
                    shutil.copyfile(base, partial)
    return folder
