"""Refusing a bad `--report` or `--save-predictions` before the run, not after it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from naon.corpus.files import identity
from naon.corpus.sources import find_sources
from naon.errors import NaonError, UsageError
from naon.storage.locate import local_folder

_MODEL_FILES = ("config.json", "tokenizer.json", "*.safetensors")


def model_files(name: str) -> Iterator[Path]:
    for pattern in _MODEL_FILES:
        yield from local_folder(name).glob(pattern)


def check_outputs(outputs: Sequence[Path], inputs: Sequence[str], others: Sequence[Path]) -> None:
    """`inputs` are files, folders or globs of records; `others`, other files that the run needs."""
    if not outputs:
        return
    taken = {source.identity for source in find_sources(inputs, lambda _: None)}
    taken |= {identity(str(path)) for path in others}
    for path in outputs:
        if str(path) == "-":
            raise UsageError("standard output is for the figures; give a file instead of -")
        if path.exists() and not path.is_file():
            raise NaonError(f"{path} isn't a plain file; choose another path")
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise NaonError(f"can't write {path}; make its folder, or choose another path")
        if (file := identity(str(path))) in taken:
            raise UsageError(f"{path} is an input or the other output; choose another path")
        taken.add(file)
