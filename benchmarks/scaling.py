"""Time and peak memory of a whole run on some input, and on ten times as much.

    python benchmarks/scaling.py FILE [--model fast] [--documents 5000] [--command order]

The file's documents are repeated as needed. The buffers fill at about three million characters,
so a smaller first run makes memory seem to grow. The status is 1 if a bound is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import jsonlines

from naon.corpus.passages import read_documents

MOST_TIME_RATIO = 11
MOST_MEMORY_RATIO = 1.15
MOST_MIB = 1024


def measure(documents: list[list[str]], count: int, options: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        with jsonlines.open(source, "w") as writer:
            for index, sentences in enumerate(islice(cycle(documents), count)):
                writer.write({"id": index, "sentences": sentences})
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "naon_cli", *options, source, "-o", output]
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"the run ended with status {process.returncode}")
        with output.open("rb") as lines:
            if sum(1 for _ in lines) != count:
                sys.exit("the run lost or repeated records")
    # Linux counts kilobytes, and macOS bytes.
    mib = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    return {"documents": count, "seconds": round(seconds, 2), "peak_mib": round(mib, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options, such as --model and --workers, go to the command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("file")
    parser.add_argument("--documents", type=int, default=5000, help="in the smaller run")
    parser.add_argument("--command", choices=["order", "score"], default="order")
    chosen, passed = parser.parse_known_args()
    documents = [found for _, found in islice(read_documents(chosen.file), chosen.documents)]
    options = [chosen.command, *passed]
    start, small, large = (
        measure(documents, count, options) for count in (1, chosen.documents, 10 * chosen.documents)
    )
    time_ratio = large["seconds"] / small["seconds"]
    memory_ratio = large["peak_mib"] / small["peak_mib"]
    # Starting costs the same in both runs, which flatters the plain ratio.
    working = [run["seconds"] - start["seconds"] for run in (small, large)]
    report = {
        "runs": [start, small, large],
        "time_ratio": round(time_ratio, 2),
        "time_ratio_less_start": round(working[1] / working[0], 2) if working[0] > 0 else None,
        "memory_ratio": round(memory_ratio, 3),
        "within_bounds": time_ratio <= MOST_TIME_RATIO
        and memory_ratio <= MOST_MEMORY_RATIO
        and large["peak_mib"] < MOST_MIB,
    }
    print(json.dumps(report, indent=2))
    sys.exit(not report["within_bounds"])


if __name__ == "__main__":
    main()
