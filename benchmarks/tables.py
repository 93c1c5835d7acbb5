"""The benchmarks print Markdown, ready for the docs."""

from collections.abc import Iterable
from itertools import chain


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n## {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
