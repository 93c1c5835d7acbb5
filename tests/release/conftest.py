"""What earlier releases wrote must keep working. `make_fixtures.py` says how it was made.

These tests use only the commands and the public names, so that private modules are free to move.
"""

import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("release.running")


@pytest.fixture(scope="module", params=["v0.1.0", "v0.2.0"])
def release(request):
    return request.param


@pytest.fixture
def original(release):
    """The release's folder, which no test may change."""
    return Path(__file__).parent / release


@pytest.fixture(autouse=True)
def in_a_copy(original, tmp_path, monkeypatch):
    """The stored states name their files by relative paths, and resuming changes them."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "release"))
