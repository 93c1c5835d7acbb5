"""Reading `recipes.toml`, the named settings for `naon train --recipe`."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from naon.errors import UsageError
from naon.training.settings import TrainingSettings


def _read_recipes() -> dict[str, TrainingSettings]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    recipes = {}
    for name, table in tables.items():
        table = tables.get(table.pop("like", None), {}) | table
        shares = table["train"].values() if isinstance(table["train"], dict) else ()
        files = {key: tuple(f"{c}/{key}.jsonl.xz" for c in table[key]) for key in ("train", "val")}
        bits = tuple(table["bits"]) if "bits" in table else None
        recipes[name] = TrainingSettings(**table | files | {"weights": (*shares,), "bits": bits})
    return recipes


RECIPES = _read_recipes()


def resolve_settings(arguments: Mapping[str, Any]) -> TrainingSettings:
    """What a command's arguments amount to. Those that aren't None override their recipe's."""
    given: dict[str, Any] = {
        setting.name: tuple(value) if isinstance(value, list) else value
        for setting in fields(TrainingSettings)
        if (value := arguments.get(setting.name)) is not None
    }
    name, corpora = arguments["recipe"], arguments["corpora"]
    if name is None:
        if corpora is not None:
            raise UsageError("--corpora needs --recipe")
        return TrainingSettings(**given)
    if corpora is None and not {"train", "val"} <= given.keys():
        raise UsageError("--recipe needs --corpora, or --train and --val")
    if name not in RECIPES:
        raise UsageError(f'no recipe "{name}"; choose from {", ".join(RECIPES)}')
    if "train" in given:
        given.setdefault("weights", ())
    for split in {"train", "val"} - given.keys():
        given[split] = tuple(str(corpora / path) for path in getattr(RECIPES[name], split))
    return replace(RECIPES[name], **given)
