import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tiny import tiny_checkpoint, tiny_language_model, toy_settings

# Before torch is imported. Tiny models gain nothing from threads, and on a busy machine lose much.
os.environ["OMP_NUM_THREADS"] = "1"

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "triton_installed" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session", autouse=True)
def tiny_verifier(tmp_path_factory):
    """The folder of a tiny language model, which stands in for the real one."""
    folder = tiny_language_model(tmp_path_factory.mktemp("verifier"))
    os.environ["NAON_VERIFIER"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_bert):
    """The folder of a naon-joint model that has learned the toy corpus."""
    from naon.training.run import train

    folder = tmp_path_factory.mktemp("tiny")
    train(toy_settings(folder, tiny_bert, epochs=4), folder / "model")
    return folder / "model"


@pytest.fixture(scope="session")
def orderer(tiny_model):
    from naon import Orderer

    with Orderer.from_pretrained(tiny_model, device="cpu", precision="fp32") as opened:
        yield opened
