import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton

from naon import Orderer
from release.running import answers, assert_matches, contents, expected, naon, succeed

NO_TRITON = re.compile("NVIDIA's server wheel|couldn't install Triton")


@contextmanager
def serving(repository):
    """`naon serve` on free ports. Gives the gRPC address, then the HTTP one."""
    ports = [f"--{kind}-port=0" for kind in ("grpc", "http", "metrics")]
    command = [sys.executable, "-m", "naon_cli", "serve", repository, *ports]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            for line in process.stderr:
                said += line
                if ready := re.match(r"ready: gRPC (\S+), HTTP ([^\s,]+)", line):
                    yield ready.groups()
                    return
            if NO_TRITON.search(said) and not os.environ.get("CI"):
                pytest.skip(said)
            pytest.fail(said)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(release, tmp_path_factory):
    stored = Path(__file__).parent / release / "repository"
    copy = shutil.copytree(stored, tmp_path_factory.mktemp("served") / "repository")
    with serving(copy) as addresses:
        yield addresses


def assert_serves(address, name, stored):
    with Orderer.connect(address, server_model=name) as orderer:
        assert orderer.fingerprint == stored["fingerprint"]
        assert_matches(answers(orderer, stored["documents"]), stored["answers"])
    checked = succeed(f"check --server {address} --server-model {name}")
    assert f"ok; model {stored['fingerprint']}" in checked.out


def assert_text_model_serves(address, version, stored):
    pairs = zip(stored["documents"], stored["answers"]["order"], strict=True)
    with triton.InferenceServerClient(address) as client:
        for document, result in pairs:
            if isinstance(document, str) or not document:
                continue
            tensor = triton.InferInput("sentences", [1, len(document)], "BYTES")
            tensor.set_data_from_numpy(np.array([document], object))
            reply = client.infer("naon_text", [tensor], model_version=str(version))
            wanted = {
                "order": [result["order"]],
                "confidence": [[result["confidence"]]],
                "truncated": [[result["truncated"]]],
                "fingerprint": [[stored["fingerprint"].encode()]],
            }
            assert_matches({name: reply.as_numpy(name).tolist() for name in wanted}, wanted)


@pytest.mark.slow
def test_a_repository_gives_its_models_answers_and_passes_the_check(server):
    for address in server:
        assert_serves(address, "naon", expected("plain"))


@pytest.mark.slow
def test_a_repositorys_text_model_orders_sentences(server):
    assert_text_model_serves(server[0], 1, expected("plain"))


@pytest.mark.slow
def test_a_repository_takes_a_further_version_and_serves_both():
    before = contents("repository")
    succeed("export --model models/packed --out repository --version 2 --text")
    after = contents("repository")
    assert [name for name in before if after.get(name) != before[name]] == ["naon/config.pbtxt"]
    with serving("repository") as (address, _):
        for version, name, model in ((1, "naon:1", "plain"), (2, "naon", "packed")):
            stored = expected(model)
            assert_serves(address, name, stored)
            assert_text_model_serves(address, version, stored)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--model models/plain --text", 0, "{} as naon:1, in fp32"),
        ("--model models/packed", 1, "has another model, {}"),
        ("--model models/packed --version 2 --target cpu", 1, "is for --target portable"),
    ],
)
def test_export_knows_what_a_repository_holds_and_leaves_it(options, status, message):
    before = contents("repository")
    run = naon(f"export --out repository {options}")
    assert run.status == status
    assert message.format(expected("plain")["fingerprint"]) in run.err
    assert contents("repository") == before
