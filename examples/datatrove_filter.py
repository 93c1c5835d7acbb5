"""Filter a folder of JSONL with datatrove, keeping what reads as prose in its right order.

Usage: python examples/datatrove_filter.py IN_DIR OUT_DIR MIN_SCORE [MODEL]
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

from naon.datatrove import OrderFilter


def main(source: str, out: str, min_score: str, model: str = "fast") -> None:
    step = OrderFilter(float(min_score), model, JsonlWriter(f"{out}/dropped"))
    pipeline = [JsonlReader(source), step, JsonlWriter(f"{out}/kept")]
    LocalPipelineExecutor(pipeline, logging_dir=f"{out}/logs").run()


if __name__ == "__main__":
    main(*sys.argv[1:])
