"""Records read in a CPU second, beside other checkouts of NAON.

    git worktree add /tmp/earlier COMMIT
    python benchmarks/reading.py corpus.jsonl --beside /tmp/earlier

The checkouts take turns, each in a process of its own, and each one's best pass counts.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tables import table

PASS = """
import sys, time
from naon.corpus.choices import Reading
from naon.corpus.reading import read_records
from naon.corpus.sources import find_sources

(source,) = find_sources([sys.argv[1]], print)
started = time.process_time()
count = sum(record.error is None for record in read_records(source, Reading()))
print(count / (time.process_time() - started))
"""


def rate(checkout: Path, file: Path) -> float:
    command = [sys.executable, "-c", PASS, str(file.absolute())]
    environment = os.environ | {"PYTHONPATH": str(checkout.absolute())}
    return float(subprocess.check_output(command, cwd=checkout, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--beside", action="append", type=Path, default=[])
    parser.add_argument("--passes", type=int, default=5)
    given = parser.parse_args()
    checkouts = [Path(__file__).parents[1], *given.beside]
    rows = []
    for file in given.files:
        passes = [[rate(checkout, file) for checkout in checkouts] for _ in range(given.passes)]
        rows.append([file.name, *(f"{max(rates):,.0f}" for rates in zip(*passes, strict=True))])
    table("Records a CPU second", ["File", "This one", *map(str, given.beside)], rows)


if __name__ == "__main__":
    main()
