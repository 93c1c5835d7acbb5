import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "benchmarks"
WITH_CORPORA = [
    file.name for file in sorted(FOLDER.glob("*.py")) if '"corpora"' in file.read_text()
]


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_CORPORA)
def test_a_benchmark_with_no_corpora_says_so_in_one_line(name, tmp_path):
    run = subprocess.run([sys.executable, FOLDER / name, tmp_path], capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (1, 1), run.stderr
    assert "no corpora in" in run.stderr
