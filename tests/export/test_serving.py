"""`naon serve` and `naon check`, as processes."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from naon import NaonError, Orderer
from naon.errors import UsageError
from naon_export.serving import Ports, claim_ports, serve_repository

NAON = [sys.executable, "-m", "naon_cli"]


def naon(*arguments):
    return subprocess.run([*NAON, *map(str, arguments)], capture_output=True, text=True)


@contextmanager
def serving(*arguments, **environment):
    """The command's process, once it has said that it is ready, and its gRPC address."""
    ports = [f"--{kind}-port=0" for kind in Ports._fields]
    command = [*NAON, "serve", *map(str, arguments), *ports]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            said = ""
            while not (ready := re.search(r"ready: gRPC (127\.0\.0\.1:\d+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield process, ready[1]
        finally:
            process.kill()


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return children + [further for child in children for further in descendants(child)]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_model_is_served_for_this_machine_outlives_a_crash_and_dies_with_the_command(
    triton_installed, tiny_model, tmp_path, documents, orders
):
    with serving("--model", tiny_model, TMPDIR=str(tmp_path)) as (process, url):
        with Orderer.connect(url) as remote:
            assert [result.order for result in remote.order_many(documents)] == orders
        checked = naon("check", "--server", url)
        assert (checked.returncode, checked.stderr) == (0, "")
        assert checked.stdout.startswith(f"{url}: ok; model {remote.fingerprint}")
        os.kill(descendants(process.pid)[1], signal.SIGKILL)
        assert any("starting it again" in line for line in process.stderr)
        while naon("check", "--server", url).returncode:
            assert process.poll() is None
        family = descendants(process.pid)
        prefix = re.search(r"naon_[0-9a-f]+_", Path(f"/proc/{family[0]}/cmdline").read_text())[0]
        assert len(family) >= 2
        assert any(tmp_path.glob("naon-serve-*"))
        process.kill()
    deadline = time.monotonic() + 60
    while any(map(alive, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(alive, family))
    assert not any(Path("/dev/shm").glob(f"{prefix}*"))
    assert not any(tmp_path.glob("naon-serve-*"))


def test_check_catches_a_wrong_encoder_and_the_server_stops_cleanly(
    server, tiny_model, untrained, tmp_path
):
    from naon_export.repository import export_model

    exported = naon("export", "--model", tiny_model, "--out", tmp_path / "mixed")
    assert (exported.returncode, exported.stdout) == (0, "")
    export_model(untrained(width=64), tmp_path / "other")
    shutil.copy(*(tmp_path / name / "naon_encoder/1/model.pt" for name in ("other", "mixed")))
    with serving(tmp_path / "mixed") as (process, url):
        checked = naon("check", "--server", url)
        assert checked.returncode == 1
        assert re.fullmatch(f"error: {url} answers wrongly.*\n", checked.stderr)
        with pytest.raises(NaonError, match="the servers have different models"):
            Orderer.connect([url, server.grpc], server_model="naon:1")
        family = descendants(process.pid)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert process.stderr.read().endswith("stopped\n")
    assert not any(map(alive, family))


def test_a_model_that_fails_to_load_is_named(triton_installed, tmp_path):
    (tmp_path / "broken" / "1").mkdir(parents=True)
    (tmp_path / "broken" / "1" / "model.pt").touch()
    (tmp_path / "broken" / "config.pbtxt").write_text("not a config")
    with pytest.raises(NaonError, match=r"^Triton didn't start: .*'broken'.*$"):
        serve_repository(tmp_path).__enter__()


def test_a_folder_without_models_gets_the_command_that_fills_it(tmp_path):
    with pytest.raises(NaonError, match="naon export --out"):
        serve_repository(tmp_path).__enter__()


def test_a_busy_port_is_named_with_its_flag():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(NaonError, match=f"port {port} .* in use; .*--http-port"):
            claim_ports("127.0.0.1", Ports(http=port))
        with pytest.raises(UsageError, match="must differ"):
            claim_ports("127.0.0.1", Ports(port, port))
