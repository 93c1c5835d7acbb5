"""Time the client alone, in one process and in several, against a back end that replays answers.

    python benchmarks/client.py CORPORA [--clients 2]

The wall-clock rates need a quiet machine with a core for each client. The last column doesn't:
no number of clients can pass it, since the command's own process reads and writes for them all.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from tables import table
from texts import corpora_folder
from workloads import WORKLOADS, Workload

from jobs import Replayed, WholeJob
from naon.engine import Engine


def row(workload: Workload, clients: int, repeats: int) -> list[str]:
    replayed, count = Replayed(Engine("fast"), workload), len(workload.documents)
    jobs = WholeJob(replayed), WholeJob(replayed, clients)
    runs = [[(job.seconds(workload), job.cpu_seconds) for job in jobs] for _ in range(repeats)]
    (wall, cpu), (shared_wall, own_cpu) = (
        map(statistics.median, zip(*turns, strict=True)) for turns in zip(*runs, strict=True)
    )
    rates = (f"{count / seconds:,.0f}" for seconds in (cpu, wall, shared_wall))
    return [workload.name, *rates, f"{wall / shared_wall:.2f}", f"{count / own_cpu:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--clients", type=int, default=2)
    parser.add_argument("--documents", type=int, default=14_000, help="abstracts")
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        made = (
            WORKLOADS[name](chosen.corpora, chosen.documents, Path(scratch)) for name in chosen.only
        )
        rows = [row(workload, chosen.clients, chosen.repeats) for workload in made]
    several = f"{chosen.clients} clients"
    header = ["Input", "A CPU second", "A second", f"With {several}", "Gain", "At most"]
    table("The client alone, in documents", header, rows)


if __name__ == "__main__":
    main()
