"""What earlier releases wrote must keep working. `make_fixtures.py` says how it was made.

These tests use only the commands and the public names, so that private modules are free to move.
"""

import shutil

import pytest

pytest.register_assert_rewrite("release.running")

from release.running import STORED  # noqa: E402


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """The stored states name their files by relative paths, and resuming changes them."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "release"))
