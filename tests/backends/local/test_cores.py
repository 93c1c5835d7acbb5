import builtins
import io
import os

import pytest

from naon.backends.local.cores import usable_cores


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_a_containers_cpu_quota_bounds_the_workers(monkeypatch, files, cores):
    files = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    real_open, real_exists = open, os.path.exists

    def opened(path, *rest, **options):
        return io.StringIO(files[path]) if path in files else real_open(path, *rest, **options)

    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path in files or real_exists(path))
    monkeypatch.setattr(builtins, "open", opened)
    assert usable_cores() == cores
