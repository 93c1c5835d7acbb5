"""What the files in deploy/ run, against a real Triton. No image is built."""

import json
import os
import subprocess
import sys
import sysconfig
import urllib.request
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from gateway import HttpGateway
from naon_export.repository import export_model
from naon_export.serving import serve_repository

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
STORY = ["She ate it with her brother that evening.", "Ann baked a pie on Sunday morning."]


def brought_by(lines, extra=""):
    """The installed distributions that pip would install for these requirements."""
    for wanted in map(Requirement, lines):
        if not wanted.marker or wanted.marker.evaluate({"extra": extra}):
            yield (found := distribution(wanted.name))
            own = [line for line in found.requires or [] if Requirement(line).name != wanted.name]
            for chosen in wanted.extras or [""]:
                yield from brought_by(own, chosen)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder with only the packages that both images install."""
    stages = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")[1:]
    assert ["deploy/requirements.py" in stage for stage in stages] == [True, True]
    assert "!deploy/requirements.py" in (DEPLOY / "Dockerfile.dockerignore").read_text()
    listed = subprocess.check_output([sys.executable, DEPLOY / "requirements.py"], text=True)
    folder = tmp_path_factory.mktemp("packages")
    for found in {one.name: one for one in brought_by(listed.splitlines())}.values():
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(found.locate_file(top))
    assert not (folder / "torch").exists()
    return folder


@pytest.fixture(scope="module")
def as_in_the_image(triton_installed, packages, tmp_path_factory):
    """`fast`, which guesses languages, with a text model that sees only those packages."""
    export_model("fast", repository := tmp_path_factory.mktemp("image") / "models", text=True)
    model = repository / "naon_text" / "1" / "model.py"
    model.write_text(
        f"import sys\nsys.path[sys.path.index({sysconfig.get_path('purelib')!r})] = "
        f"{str(packages)!r}\n{model.read_text()}"
    )
    with serve_repository(repository) as running:
        yield running
        running.kill()


def test_the_server_images_packages_order_a_real_document(as_in_the_image):
    tensor = {"name": "sentences", "shape": [1, 2], "datatype": "BYTES", "data": STORY}
    url, body = f"{as_in_the_image.http}/v2/models/naon_text/infer", {"inputs": [tensor]}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, json.dumps(body).encode()) as answer:
        outputs = {output["name"]: output["data"] for output in json.load(answer)["outputs"]}
    assert outputs["order"] == [1, 0]


@pytest.mark.parametrize("command", ["order", "score"])
def test_the_client_images_packages_read_a_real_document(
    as_in_the_image, packages, protocol, command
):
    path = os.pathsep.join(map(str, [packages, ROOT, ROOT / "cli", ROOT / "export"]))
    url = getattr(as_in_the_image, protocol)
    printed = subprocess.check_output(
        [sys.executable, "-S", "-m", "naon_cli", command, "-", "--server", url],
        input=json.dumps({"text": " ".join(STORY)}).encode(),
        env=os.environ | {"PYTHONPATH": path},
    )
    found = json.loads(printed)["naon"][command]
    assert found == [1, 0] if command == "order" else 0 <= found <= 1


def probes():
    deployment, _ = yaml.safe_load_all((DEPLOY / "kubernetes" / "server.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["triton"]
    kinds = ("startupProbe", "readinessProbe", "livenessProbe")
    return {kind: container[kind]["exec"]["command"] for kind in kinds} | {
        "compose": ["sh", "-c", compose["healthcheck"]["test"][1].replace("$$", "$")]
    }


@pytest.mark.parametrize(("name", "command"), probes().items(), ids=probes())
def test_a_probe_fails_when_inference_does(server, name, command):
    gateway = HttpGateway(server)
    here = [
        part.replace("http://localhost:8000", gateway.url).replace("kill 1", "echo restart")
        for part in command
    ]
    assert "kill" not in str(here)
    try:
        assert subprocess.run(here, capture_output=True).returncode == 0
        assert [call.model for call in gateway.passed] == ["naon"]
        gateway.rule = lambda call: 500
        failed = subprocess.run(here, capture_output=True, text=True)
    finally:
        gateway.close()
    assert failed.returncode != 0
    assert ("restart" in failed.stdout) == (name == "compose")
