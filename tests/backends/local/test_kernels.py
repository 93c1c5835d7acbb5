import os

import pytest
from torch.nn import functional as F

from naon import Orderer
from naon.backends.local.kernels import kernel_environment
from naon.training.run import train
from tiny import toy_settings

CUDNN = "TORCH_CUDNN_SDPA_DEPRIORITIZED"


@pytest.fixture(params=[None, "0"])
def expected(request, monkeypatch, tiny_model):
    """What torch should find: 1, or the user's own setting."""
    monkeypatch.setenv(CUDNN, request.param or "")
    if request.param is None:
        monkeypatch.delenv(CUDNN)
    return request.param or "1"


@pytest.fixture
def seen(monkeypatch, expected):
    """The setting at each attention call; torch reads it at the first."""
    values, attend = [], F.scaled_dot_product_attention

    def watched(*arguments, **options):
        values.append(os.environ.get(CUDNN))
        return attend(*arguments, **options)

    monkeypatch.setattr(F, "scaled_dot_product_attention", watched)
    return values


def test_a_run_in_process_is_steered_off_cudnn_before_it_attends(tiny_model, seen, expected):
    with Orderer.from_pretrained(tiny_model) as orderer:
        orderer.order(["One.", "Two."])
    assert set(seen) == {expected}


def test_training_is_steered_off_cudnn_before_it_attends(tmp_path, tiny_bert, seen, expected):
    def stop(update):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(toy_settings(tmp_path, tiny_bert), tmp_path / "model", report=stop)
    assert set(seen) == {expected}


def test_a_servers_environment_is_steered_off_cudnn(expected):
    assert (os.environ | kernel_environment())[CUDNN] == expected
