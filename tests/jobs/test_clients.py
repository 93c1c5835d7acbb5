"""`--clients`: real processes, each with the tiny model."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from naon.engine import Engine
from naon.jobs.job import Job
from naon.jobs.ray_data import actor_needs
from naon.tasks.order import OrderTask
from outputs import ids, load


@pytest.mark.slow
def test_several_clients_write_what_one_writes(naon, corpus, tiny_model):
    corpus(count=300)
    with open("in.jsonl", "a") as file:
        file.write('{"id": 300, "sentences": ["a", "b", "c", "d", "e", "f", "g", "h", "i"]}\n{\n')
    line = f"order in.jsonl --max-sentences 8 --model {tiny_model} --precision fp32"
    one, several = (naon(f"{line} --clients {count}") for count in (1, 2))
    assert one.status == several.status == 3
    for alone, shared in zip(one.records, several.records, strict=True):
        confidence = alone["naon"].pop("confidence", 0)
        assert shared["naon"].pop("confidence", 0) == pytest.approx(confidence, abs=1e-3)
        assert shared == alone
    absent = naon("order in.jsonl --clients 2 --model ./absent")
    assert (absent.status, absent.err.count("\n"), "no NAON model" in absent.err) == (1, 1, True)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["the command", "a client"])
def test_a_killed_job_leaves_no_client_behind_and_resumes(naon, spawn, corpus, victim):
    corpus(count=10_000)
    process = spawn("order in.jsonl -o out.jsonl --clients 2", stdout=subprocess.DEVNULL)
    while not (Path("out.jsonl").exists() and os.path.getsize("out.jsonl")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    clients = subprocess.check_output(["pgrep", "-P", str(process.pid), "-f", "spawn_main"]).split()
    assert len(clients) == 2
    os.kill(int(clients[0]) if victim == "a client" else process.pid, signal.SIGKILL)
    # It ends only when every process that shares standard error has.
    errors = process.communicate(timeout=120)[1].decode()
    assert victim == "the command" or (process.returncode, "a client died" in errors) == (1, True)
    assert "done earlier" in naon("order in.jsonl -o out.jsonl --resume").err
    assert ids("out.jsonl") == list(range(10_000))
    assert all("order" in record["naon"] for record in load("out.jsonl"))


@pytest.mark.parametrize(
    ("engine", "clients", "cluster", "needs"),
    [
        (Engine(), None, {"CPU": 32, "GPU": 2}, {"CPU": 1, "GPU": 0.25}),
        (Engine(), None, {"CPU": 4, "GPU": 2}, {"CPU": 1, "GPU": 0.5}),
        (Engine(), 3, {"CPU": 32, "GPU": 2}, {"CPU": 1, "GPU": 0.3333}),
        (Engine(device="cuda"), None, {}, {"CPU": 1, "GPU": 0.25}),
        (Engine(device="cpu", workers=2), None, {"CPU": 32, "GPU": 2}, {"CPU": 2}),
        (Engine(server=["host:1"]), None, {"CPU": 32, "GPU": 2}, {"CPU": 1}),
    ],
)
def test_rays_actors_share_each_gpu_as_far_as_there_are_cores(engine, clients, cluster, needs):
    assert actor_needs(Job(OrderTask(), [], engine, clients=clients), cluster)[1] == needs
