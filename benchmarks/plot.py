"""Draw the plot in docs/results.md from that page's table of every system.

pip install matplotlib
python benchmarks/plot.py
"""

import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
RATE = "Documents a second"
COLOURS = {
    "Packaged, never trained on NIPS": "#d55e00",
    "All positions at once": "#0072b2",
    "Step by step, or by sorting": "#777777",
}
# Where a label would otherwise cover a neighbour.
ON_THE_LEFT = ("naon-joint", "b-aon", "b-tsort", "berson")


@dataclass(frozen=True)
class Point:
    name: str
    rate: float
    tau: float
    interval: tuple[float, float]
    kind: str


def read_points(page: str) -> list[Point]:
    (table,) = (block for block in page.split("\n\n") if f"| {RATE} |" in block)
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.strip().splitlines()
    )
    packaged, parallel, stepwise = COLOURS
    points = []
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        name = cells["System"].strip("`")
        tau, low, high = map(float, re.findall(r"[\d.]+", cells["τ"]))
        kind = parallel if name.startswith("naon") else stepwise
        kind = packaged if name in ("default", "fast") else kind
        points.append(Point(name, float(cells[RATE]), tau, (low, high), kind))
    return points


def draw(points: list[Point], file: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "naon"})
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    for kind, colour in COLOURS.items():
        own = [point for point in points if point.kind == kind]
        rates = [point.rate for point in own]
        axes.vlines(rates, *zip(*(p.interval for p in own), strict=True), colors=colour, alpha=0.3)
        axes.scatter(rates, [point.tau for point in own], color=colour, label=kind)
    for point in points:
        left = point.name in ON_THE_LEFT
        axes.annotate(
            point.name,
            (point.rate, point.tau),
            (-6 if left else 6, -3),
            textcoords="offset points",
            horizontalalignment="right" if left else "left",
            color=COLOURS[point.kind],
        )
    axes.set(xscale="log", xlabel=f"{RATE}, on two cores", ylabel="Kendall's τ on NIPS")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.14)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", frameon=False)
    figure.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    draw(read_points((DOCS / "results.md").read_text("utf-8")), DOCS / "accuracy-speed.svg")
