"""A cuda export must not end up on a CPU unnoticed."""

import importlib
import json
import re
import shutil
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch
from google.protobuf import json_format, text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from naon import NaonError, Orderer
from naon.backends.remote import RemoteBackend
from naon.engine import Engine
from naon_export.checking import check_servers
from naon_export.repository import export_model
from naon_export.serving import serve_repository

PARTS = ["naon_encoder", "naon_decoder", "naon_manifest"]


def config(folder):
    return text_format.Parse((folder / "config.pbtxt").read_text(), ModelConfig())


@pytest.fixture(scope="module", autouse=True)
def no_gpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "is_available", lambda: False)
        yield


@pytest.fixture(scope="module")
def for_gpu(tmp_path_factory, tiny_model):
    export_model(tiny_model, folder := tmp_path_factory.mktemp("cuda") / "new", target="cuda")
    return folder


@pytest.fixture(scope="module")
def automatic(for_gpu, tiny_model):
    """With the kind left to Triton, as in older exports, and then given a second version."""
    folder = shutil.copytree(for_gpu, for_gpu.with_name("automatic"))
    for file in folder.glob("*/config.pbtxt"):
        text = file.read_text().replace(" kind: KIND_GPU", "")
        # The shapes of a GPU's warm-up, which a CPU can afford for one document.
        file.write_text(re.sub(r"  batch_size: \d+", "  batch_size: 1", text))
    export_model(tiny_model, folder, target="cuda", version=2)
    return folder


@pytest.fixture(scope="module")
def on_cpu(triton_installed, automatic):
    with serve_repository(automatic) as running:
        yield running
        running.kill()


@pytest.fixture
def load_on_gpu(monkeypatch):
    """Starts the stand-in as Triton does where it sees a GPU. Gives the model and its log."""
    log = []
    pb_utils = SimpleNamespace(
        Logger=SimpleNamespace(log_warn=log.append),
        get_input_tensor_by_name=lambda request, name: SimpleNamespace(as_numpy=lambda: request),
        triton_string_to_numpy=lambda kind: kind.removeprefix("TYPE_").lower(),
        Tensor=lambda name, array: (name, array),
        InferenceResponse=dict,
    )
    monkeypatch.setitem(sys.modules, "triton_python_backend_utils", pb_utils)

    def load(folder):
        model = importlib.import_module("naon_export.stand_in").TritonPythonModel()
        fields = json_format.MessageToDict(config(folder), preserving_proto_field_name=True)
        model.initialize(
            {
                "model_config": json.dumps({"max_batch_size": 0} | fields),
                "model_instance_kind": "GPU",
                "model_instance_device_id": "0",
                "model_repository": str(folder),
                "model_version": "1",
            }
        )
        return model, log

    yield load
    sys.modules.pop("naon_export.stand_in", None)


def test_the_cuda_target_asks_for_a_gpu(for_gpu):
    kinds = [config(for_gpu / part).instance_group[0].kind for part in PARTS]
    assert kinds == [ModelInstanceGroup.KIND_GPU] * 3


def test_without_a_gpu_the_server_does_not_start(triton_installed, for_gpu):
    with pytest.raises(NaonError, match="KIND_GPU but no GPUs"):
        serve_repository(for_gpu).__enter__()


def test_the_stand_in_refuses_a_gpu_model_that_its_torch_cannot_place(load_on_gpu, for_gpu):
    with pytest.raises(RuntimeError, match=r"asks for a GPU.*CUDA build of torch"):
        load_on_gpu(for_gpu / "naon_manifest")


def test_the_stand_in_says_once_that_it_leaves_tritons_gpu_unused(load_on_gpu, automatic):
    model, log = load_on_gpu(automatic / "naon_manifest")
    for _ in range(2):
        (answer,) = model.execute([torch.ones(1, dtype=torch.int32).numpy()])
        assert answer["on_cpu__1"].tolist() == [True]
    assert len(log) == 1
    assert "runs on the CPU" in log[0]


@pytest.mark.parametrize("model", ["naon:1", "naon:2"])
def test_check_fails_a_cuda_export_on_a_cpu(on_cpu, protocol, model, caplog):
    url = getattr(on_cpu, protocol)
    with pytest.raises(NaonError, match=f"^{url} runs a --target cuda export on its CPU"):
        list(check_servers(Engine(server=[url], server_model=model)))
    assert caplog.messages == []


def test_a_run_on_it_goes_on_and_names_the_cpu(on_cpu, protocol, documents, orders):
    with closing(RemoteBackend([getattr(on_cpu, protocol)])) as backend:
        assert backend.hardware == "Triton's cpu in fp16"
    with Orderer.connect(getattr(on_cpu, protocol)) as remote:
        assert [result.order for result in remote.order_many(documents[:8])] == orders[:8]
