"""Time the whole job in each number format, as a ratio in one run.

    python benchmarks/precision.py CORPORA [--avx2] [--against CHECKOUT]

--avx2 keeps torch's libraries from newer instructions, as on a CPU that lacks them. --against
also times `auto` in another checkout. Runs take turns, and the median counts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tables import table
from texts import corpora_folder
from turns import medians
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent.parent
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def rate(checkout: Path, precision: str, workload: Workload, chosen: argparse.Namespace) -> float:
    """Documents a second, from the closing summary, which leaves out start-up."""
    path = os.pathsep.join(str(checkout / folder) for folder in (".", "cli", "export"))
    options = ["--model", chosen.model, "--device", "cpu", "--precision", precision]
    run = subprocess.run(
        [sys.executable, "-m", "naon_cli", workload.command, workload.file, *options],
        env=os.environ | {"PYTHONPATH": path} | (AVX2 if chosen.avx2 else {}),
        cwd=workload.file.parent,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(re.findall(r"([\d,.]+) documents a second", run.stderr)[-1].replace(",", ""))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=corpora_folder)
    parser.add_argument("--model", default="default")
    parser.add_argument("--input", choices=list(WORKLOADS), default="abstracts")
    parser.add_argument("--documents", type=int, default=100)
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"])
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--against", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    chosen = parser.parse_args()
    runs = {precision: (HERE, precision) for precision in chosen.precisions}
    if chosen.against:
        runs[f"auto, in {chosen.against.name}"] = chosen.against.resolve(), "auto"
    with tempfile.TemporaryDirectory() as scratch:
        workload = WORKLOADS[chosen.input](chosen.corpora, chosen.documents, Path(scratch))
        contenders = {name: partial(rate, *run, workload, chosen) for name, run in runs.items()}
        rates = medians(contenders, chosen.repeats)
    first = next(iter(rates.values()))
    rows = [[name, f"{found:,.1f}", f"{first / found:.2f}"] for name, found in rates.items()]
    table(f"`{chosen.model}` on {chosen.input}", ["Run", "Documents/s", "First ÷ this"], rows)


if __name__ == "__main__":
    main()
