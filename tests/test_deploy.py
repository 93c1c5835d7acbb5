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


def test_triton_is_kept_from_a_volumes_root_and_its_lost_and_found(triton):
    (option,) = [one for one in triton["args"] if one.startswith("--model-repository=")]
    (mount,) = [one for one in triton["volumeMounts"] if one["name"] == "models"]
    assert PurePosixPath(option.partition("=")[2]).parent == PurePosixPath(mount["mountPath"])


def test_a_rollout_needs_no_spare_gpu_and_leaves_a_server_up():
    (deployment,) = objects("Deployment")
    rolling = deployment["spec"]["strategy"]["rollingUpdate"]
    assert rolling["maxSurge"] == 0
    assert 0 < rolling["maxUnavailable"] < deployment["spec"]["replicas"]


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
def test_several_nodes_can_mount_each_claim(kind):
    claims = {one["metadata"]["name"]: one["spec"] for one in objects("PersistentVolumeClaim")}
    (workload,) = objects(kind)
    volumes = workload["spec"]["template"]["spec"]["volumes"]
    (used,) = [one["persistentVolumeClaim"] for one in volumes if "persistentVolumeClaim" in one]
    assert claims[used["claimName"]]["accessModes"] == ["ReadWriteMany"]
