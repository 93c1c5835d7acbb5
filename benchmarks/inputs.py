"""Read small files that could take much time or memory, each under a cap on both.

    python benchmarks/inputs.py

Each file is read in a process of its own, without a model. The status is 1 if one passes a cap or
gives the wrong result. It needs Linux and the `parquet` extra.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tables import table

from naon.corpus.choices import Reading
from naon.corpus.compression import zstd
from naon.corpus.reading import read_records
from naon.corpus.records import MIB
from naon.corpus.sources import find_sources
from naon.errors import NaonError

SECONDS, MEMORY = 10, 1024 * MIB
# Linear reading takes a small part of this, and quadratic reading several times as much.
QUICK_SECONDS = 2
LINE = b'{"text": "Ann ran."}\n'
HEADING = "A Heading That Is About As Wide As A Wrapped Line Would Be\n"


def parquet(columns: Callable, rows: int) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pa.BufferOutputStream()
    made = pa.table({"text": ["Ann ran."] * rows, "other": columns(pa)})
    pq.write_table(made, file, compression="zstd", store_schema=False)
    return file.getvalue().to_pybytes()


def shared_value() -> bytes:
    return parquet(lambda pa: pa.DictionaryArray.from_arrays([0] * 256, ["x" * 4 * MIB]), 256)


def shared_value_after_small_rows() -> bytes:
    indices, values = [0] * 1000 + [1] * 256, ["", "x" * 4 * MIB]
    return parquet(lambda pa: pa.DictionaryArray.from_arrays(indices, values), len(indices))


def long_list(offsets: list[int]) -> bytes:
    return parquet(
        lambda pa: pa.ListArray.from_arrays(offsets, pa.repeat(0.5, offsets[-1])), len(offsets) - 1
    )


def long_window() -> bytes:
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 23})
    parts = [packer.compress(LINE), *(packer.compress(bytes(MIB)) for _ in range(1800))]
    frame = bytearray(b"".join(parts) + packer.flush())
    # The window descriptor of RFC 8878, as `zstd --long=31` sets it.
    frame[5] = (31 - 10) << 3
    return bytes(frame)


def stray_quote() -> bytes:
    return gzip.compress(b'id,text\n1,"Bob ran.\n' + b"2,%b\n" % (b"x" * 9000) * 2000)


# File name: what writes it, the cap in CPU seconds, and the right result.
CASES: dict[str, tuple[Callable[[], bytes], int, str]] = {
    "shared-value.parquet": (shared_value, SECONDS, "256 read, 0 errors"),
    "shared-value-later.parquet": (shared_value_after_small_rows, SECONDS, "1256 read, 0 errors"),
    "long-list.parquet": (lambda: long_list([0, 20_000_000]), SECONDS, "1 read, 1 errors"),
    "long-list-among-rows.parquet": (
        lambda: long_list([0, 0, 20_000_000, 20_000_000]),
        SECONDS,
        "3 read, 1 errors",
    ),
    "long-window.jsonl.zst": (long_window, QUICK_SECONDS, "stopped"),
    "stray-quote.csv.gz": (stray_quote, QUICK_SECONDS, "stopped"),
    "open-quotes.csv": (
        lambda: b"id,text\n" + b'1","Ann ran.\n' * 4000,
        QUICK_SECONDS,
        "4000 read, 0 errors",
    ),
    "escapes.csv": (
        lambda: b"id,text\n1,['a" + b"\\'" * 40_000,
        QUICK_SECONDS,
        "1 read, 0 errors",
    ),
    "marks.jsonl": (lambda: b"\xef\xbb\xbf" * 800_000 + LINE, QUICK_SECONDS, "1 read, 0 errors"),
    "newlines.jsonl": (
        lambda: json.dumps({"text": HEADING * 2 + "\n" * 80_000 + "Ann ran."}).encode(),
        QUICK_SECONDS,
        "1 read, 0 errors",
    ),
}


def read(path: str) -> str:
    from naon.text.document import read_content

    count = errors = 0
    try:
        for record in read_records(find_sources([path], print)[0], Reading()):
            count += 1
            errors += record.error is not None
            if record.error is None:
                read_content(record.document, None, "sentence")
    except NaonError:
        return "stopped"
    return f"{count} read, {errors} errors"


def write(path: Path) -> None:
    path.write_bytes(CASES[path.name][0]())


def measure(path: Path, seconds: int) -> tuple[str, float, int]:
    """The result, the CPU seconds and the peak resident bytes."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds + 1, seconds + 2))
        # Only a backstop: allocators reserve much more than they touch.
        resource.setrlimit(resource.RLIMIT_DATA, (3 * MEMORY, 3 * MEMORY))

    command = [sys.executable, __file__, "--read", str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=cap) as child:
        result = child.stdout.read().strip()
        _, _, usage = os.wait4(child.pid, 0)
    return result or "killed", usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--read", help="Read this one file, with no cap.")
    if path := parser.parse_args().read:
        print(read(path))
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (_, seconds, expected) in CASES.items():
            # Elsewhere, since a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=write, args=[Path(folder, name)])
            writer.start()
            writer.join()
            result, spent, peak = measure(Path(folder, name), seconds)
            passed = result == expected and spent <= seconds and peak <= MEMORY
            figures = [f"{spent:.1f} of {seconds}", f"{peak // MIB} of {MEMORY // MIB}"]
            rows.append([name, result, *figures, "yes" if passed else "NO"])
    table("Costly inputs", ["File", "Result", "CPU seconds", "Peak MiB", "Passed"], rows)
    sys.exit(any(row[-1] != "yes" for row in rows))


if __name__ == "__main__":
    main()
