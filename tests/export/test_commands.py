"""Train → export → a real Triton → `naon-order` and `naon score`."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import tritonclient.grpc as triton
import yaml

from naon_export.repository import export_model
from naon_export.serving import serve_repository
from tiny import write_documents

DEPLOY = Path(__file__).parents[2] / "deploy"
NAON = [sys.executable, "-m", "naon_cli"]


def imported(stderr):
    """The top-level packages in what PYTHONPROFILEIMPORTTIME printed."""
    return set(re.findall(r"^import time:.*\| +(\w+)", stderr, re.MULTILINE))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def answered(server):
    with triton.InferenceServerClient(server.grpc) as client:
        return client.get_inference_statistics("naon_v2").model_stats[0].inference_count


@contextmanager
def half_done(servers, corpus, output):
    """A run that each server has worked for. The rest of its input comes when it is asked for."""
    lines = corpus.read_text().splitlines(keepends=True)
    before = list(map(answered, servers))
    urls = [f"--server={server.grpc}" for server in servers]
    command = [*NAON, "order", "-", *urls, "-o", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            run.stdin.writelines(lines[:-100])
            run.stdin.flush()
            while not all(
                answered(one) > count for one, count in zip(servers, before, strict=True)
            ):
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.05)

            def send_the_rest():
                run.stdin.writelines(lines[-100:])
                run.stdin.close()

            yield run, send_the_rest
        finally:
            run.kill()


@pytest.fixture
def corpus(tmp_path, documents):
    return write_documents(tmp_path / "corpus.jsonl", documents)


@pytest.mark.parametrize("command", ["order", "score"])
def test_the_commands_agree_with_in_process_and_import_no_torch(
    server, protocol, command, corpus, orderer, documents, orders
):
    run = subprocess.run(
        [*NAON, command, corpus, "--server", getattr(server, protocol)],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0
    assert imported(run.stderr) & {"torch", "transformers", "tritonclient"} == {"tritonclient"}
    found = [record["naon"][command] for record in records(run.stdout)]
    if command == "order":
        assert found == orders
    else:
        assert found == pytest.approx([r.score for r in orderer.score_many(documents)], abs=1e-3)


def test_a_restart_or_a_replicas_death_loses_and_repeats_nothing(
    server, tiny_model, tmp_path, corpus, orders
):
    export_model(tiny_model, repository := tmp_path / "repository", version=2)
    restarted, outlived = tmp_path / "restarted.jsonl", tmp_path / "outlived.jsonl"
    with (
        serve_repository(repository) as first,
        half_done([first], corpus, restarted) as (run, send_the_rest),
    ):
        first.kill()
        send_the_rest()
        assert any("retrying" in line for line in run.stderr)
        with serve_repository(repository, ports=first.ports) as second:
            assert run.wait(120) == 0
            with half_done([second, server], corpus, outlived) as (run, send_the_rest):
                second.kill()
                send_the_rest()
                assert run.wait(120) == 0
    for output in (restarted, outlived):
        found = [(record["id"], record["naon"]["order"]) for record in records(output.read_text())]
        assert found == list(enumerate(orders))


def test_ctrl_c_does_not_wait_for_retries(gateway, corpus):
    gateway.rule = lambda call: None if call.model == "naon_manifest" else 503
    command = [*NAON, "order", corpus, "--server", gateway.url, "--retry-for", "3600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert any("retrying" in line for line in run.stderr)
            run.send_signal(signal.SIGINT)
            assert run.wait(60) != 0
            assert "Traceback" not in run.stderr.read()
        finally:
            run.kill()


def test_the_kubernetes_jobs_command_orders_its_shard(server, tmp_path, documents, orders):
    job = yaml.safe_load((DEPLOY / "kubernetes" / "job.yaml").read_text())["spec"]
    (tmp_path / "input").mkdir()
    for index in range(job["completions"]):
        write_documents(tmp_path / "input" / f"{index}.jsonl", [documents[index]])
    line = "\n".join(job["template"]["spec"]["containers"][0]["args"])
    here = {"/corpus": tmp_path, "$(SHARD)": 3, "naon:8001": server.grpc, "=naon:1": "=naon:2"}
    for there, value in here.items():
        line = line.replace(there, str(value))
    subprocess.run([*NAON, "order", *line.split("\n")], check=True)
    (output,) = (tmp_path / "output").rglob("[0-9].jsonl")
    assert records(output.read_text())[0]["naon"]["order"] == orders[int(output.stem)]


def test_everything_names_one_image():
    files = [*DEPLOY.rglob("*.yaml"), DEPLOY / "Dockerfile", DEPLOY.parent / "docs/deployment.md"]
    tags = {
        tag for file in files for tag in re.findall(r"tritonserver:([\w.-]+)", file.read_text())
    }
    assert len(tags) == 1
