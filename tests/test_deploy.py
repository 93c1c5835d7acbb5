"""The deployment files, as parsed. None of them has met Docker or a cluster."""

from pathlib import Path, PurePosixPath

import pytest
import yaml

DEPLOY = Path(__file__).parents[1] / "deploy"
CUDNN = "TORCH_CUDNN_SDPA_DEPRIORITIZED"


def objects(kind):
    files = (DEPLOY / "kubernetes").glob("*.yaml")
    return [
        one for file in files for one in yaml.safe_load_all(file.read_text()) if one["kind"] == kind
    ]


@pytest.fixture
def triton():
    (deployment,) = objects("Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return container


def test_every_server_is_steered_off_cudnn_attention(triton):
    assert {"name": CUDNN, "value": "1"} in triton["env"]
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    assert compose["services"]["triton"]["environment"][CUDNN] == f"${{{CUDNN}:-1}}"
    assert f"\nENV {CUDNN}=1\n" in (DEPLOY / "Dockerfile").read_text().partition("AS server")[2]
    assert f"-e {CUDNN}=1" in (DEPLOY.parent / "docs" / "deployment.md").read_text()
