"""On real Ray clusters, which stay on loopback and call no one."""

import importlib.util
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

import pytest

from naon.jobs.ray_cluster import LOCAL, import_ray, without_api_server
from outputs import ids, visible_files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra"),
]


@pytest.fixture(autouse=True)
def contained(monkeypatch, tmp_path):
    # The paths of Ray's sockets must be short, and pytest's folders aren't.
    scratch = tempfile.mkdtemp(prefix="ray")
    settings = {
        "HOME": str(tmp_path),
        "RAY_TMPDIR": scratch,
        "RAY_AUTH_MODE": "disabled",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Ray lowers its workers' priority, and on a busy machine they then never run.
        "RAY_worker_niceness": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    yield
    shutil.rmtree(scratch, ignore_errors=True)


@pytest.fixture
def cluster():
    import_ray(LOCAL)
    from ray.cluster_utils import Cluster

    nodes = Cluster(enable_token_auth=False)
    try:
        with without_api_server():
            quick = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}
            nodes.add_node(num_cpus=1, include_dashboard=False, _system_config=quick)
        nodes.add_node(num_cpus=1)
        assert nodes.address.startswith("127.0.0.1:")
        yield nodes
    finally:
        nodes.shutdown()


def parts():
    return sorted(Path("out").glob("*.jsonl"))


def test_two_nodes_cover_each_record_once_although_one_is_killed(cluster, spawn, corpus):
    for k in range(6):
        corpus(f"in/{k}.jsonl", count=2000, first=2000 * k)
    process = spawn(f"order in -o out/ --ray {cluster.address}")
    # Each node has one actor, so with two pieces begun and not written, both are at work.
    while len(list(Path("out/.naon").glob("*/*.resume"))) - len(parts()) < 2:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert b"12,000 documents" in errors
    assert len(parts()) > 6
    assert sorted(ids(*parts())) == list(range(12_000))


def test_ray_started_here_redoes_only_what_is_unfinished(spawn, corpus):
    corpus("in/a.jsonl", count=20)
    corpus("in/b.json", count=30, first=20)

    def run():
        process = spawn("score in -o out/ --ray local --resume")
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return errors.decode()

    run()
    assert visible_files("out") == ["a.jsonl", "b.json.jsonl"]
    before = os.stat("out/a.jsonl").st_mtime_ns
    os.remove("out/b.json.jsonl")
    assert "50 documents (20 done earlier)" in run()
    assert os.stat("out/a.jsonl").st_mtime_ns == before
    assert ids(*parts()) == list(range(50))


def test_an_address_where_no_ray_listens_is_one_line(naon, corpus):
    corpus()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = naon(f"order in.jsonl -o out/ --ray 127.0.0.1:{unused.getsockname()[1]}")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "can't reach Ray at 127.0.0.1:" in run.err
