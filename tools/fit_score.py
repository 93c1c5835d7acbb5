"""Fit the score of a packaged model on the open corpora, and write it to the model's config.

    python tools/fit_score.py CORPORA default

It is the fit that ends `naon train`, on more text, and on more of the web's.
"""

import argparse
import json
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, compress
from pathlib import Path
from random import Random

from naon.backends.local.backend import LocalBackend
from naon.backends.local.cores import usable_cores
from naon.corpus.passages import read_passages
from naon.matching.calibration import JUDGE_SIZES
from naon.storage.folder import load_model
from naon.storage.locate import PACKAGED, PACKAGED_NAMES
from naon.training.cases import make_cases
from naon.training.judging import fit_judges
from naon.training.validating import ValidationFile

# How many passages each file gives. One that is drawn again is cut and damaged anew.
ENGLISH = {
    "open/web_digitalgov/val": 420, "open/web_engineering/val": 370, "open/web_manuals/val": 140,
    "open/long_blog_18f/val": 210, "open/long_wikinews/train": 450, "open/wikinews/val": 130,
    "open/long_wikipedia_core/val": 370, "open/long_memoir_fiction/val": 140,
    "open/advice_stackexchange/val": 210, "open/wikipedia/val": 600, "open/arxiv_cs/val": 80,
    "open/openstax/val": 130, "open/medquad/val": 100, "open/recipes_wikibooks/val": 80,
    "open/storybooks/val": 80, "open/fiction_pd/val": 80, "open/plots_squality/val": 80,
    "open/everyday_moral_stories/val": 60, "open/howto_software/val": 50,
}  # fmt: skip
MULTILINGUAL = {
    "languages/de_wikipedia/val": 25, "languages/de_klexikon/val": 20,
    "languages/es_wikipedia/val": 25, "languages/fr_wikipedia/val": 20,
    "languages/it_wikinews/val": 25, "languages/ru_wikinews/val": 35,
    "languages/zh_wikipedia/val": 25, "languages/ja_wikipedia/val": 15,
    "languages/ar_wikipedia/val": 10, "open/web_digitalgov/val": 20,
}  # fmt: skip


def read_files(corpora: Path, counts: dict[str, int]) -> list[ValidationFile]:
    rng, files = Random(0), []
    for name, count in counts.items():
        found = read_passages(str(corpora / f"{name}.jsonl.xz"))
        # `blog/post/3` is a part of a text, as `blog-post-3` is.
        passages = [replace(p, id=p.id.replace("/", "-")) for p in found if len(p.sentences) > 1]
        turns = rng.sample(passages, len(passages)) * (1 + count // len(passages))
        files.append(ValidationFile(passages, turns[:count]))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model", choices=PACKAGED_NAMES)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use each Nth passage")
    chosen = parser.parse_args()
    files = read_files(chosen.corpora, MULTILINGUAL if chosen.model == "multilingual" else ENGLISH)
    cases = list(make_cases(files))
    passages = accumulate(kind == "sound" for kind, _ in cases)
    cases = list(compress(cases, ((count - 1) % chosen.every == 0 for count in passages)))
    folder = PACKAGED / chosen.model
    with closing(LocalBackend.of(load_model(folder), "cpu", usable_cores(), "auto")) as backend:
        fitted = fit_judges(backend, cases, backend.manifest.calibration)
    config = json.loads((folder / "config.json").read_bytes())
    config["calibration"] |= {name: getattr(fitted, name) for name in JUDGE_SIZES}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


if __name__ == "__main__":
    main()
