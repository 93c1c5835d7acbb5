"""Prints what the images install: the package's dependencies, less those that only run a model."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if re.split(r"[^\w.-]", requirement)[0] not in ("torch", "transformers"):
        print(requirement)
