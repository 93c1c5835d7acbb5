"""Other CPUs, and builds of torch that lack a part."""

import json
import os
import subprocess
import sys

import pytest
import torch

from naon import NaonError, Orderer
from naon.backends.local.cpu import cpu_is_x86
from naon.training import optimising
from naon.training.run import train
from naon_cli.main import main
from tiny import toy_documents, toy_settings, write_documents

DOCUMENTS = toy_documents(60, seed=4)
needs_x86 = pytest.mark.skipif(not cpu_is_x86(), reason="needs x86")


@pytest.fixture
def naon(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_documents(tmp_path / "in.jsonl", [document[::-1] for document in DOCUMENTS])

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["naon", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def share_right(output):
    orders = [json.loads(line)["naon"]["sentences"] for line in output.splitlines()]
    return sum(order == true for order, true in zip(orders, DOCUMENTS, strict=True)) / len(orders)


@needs_x86
def test_without_vnni_int8_runs_on_seven_bits_and_needs_no_torchscript(naon, tiny_model):
    program = (
        "import torch; del torch.jit.script, torch.jit.export, torch.jit.optimized_execution\n"
        "from naon.backends.local.cpu import int8_weight_bits; assert int8_weight_bits() == 7\n"
        "from naon_cli.main import main; main()"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, "order", "in.jsonl", "--model", tiny_model, "--device=cpu"],
        env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.endswith("documents a second on cpu in int8\n")
    assert share_right(run.stdout) >= 0.9


@pytest.mark.parametrize("command", ["export --out new", "serve", "serve old"])
def test_without_torchscript_triton_commands_say_so_in_one_line(
    naon, tmp_path, monkeypatch, command
):
    (tmp_path / "old" / "naon" / "1").mkdir(parents=True)
    (tmp_path / "old" / "naon" / "1" / "export.json").touch()
    monkeypatch.setenv("PATH", "")
    monkeypatch.delattr(torch.jit, "script")
    ports = ["--grpc-port=0", "--http-port=0", "--metrics-port=0"] * ("serve" in command)
    status, _, err = naon(*command.split(), *ports)
    (line,) = err.splitlines()
    assert status == 1
    assert "TorchScript" in line
    assert "pip install" in line
    assert not (tmp_path / "new").exists()


def test_without_torchscript_a_long_run_in_process_finishes(tiny_model, monkeypatch):
    monkeypatch.delattr(torch, "jit")
    with Orderer.from_pretrained(tiny_model) as orderer:
        assert len({tuple(orderer.order(DOCUMENTS[0]).order) for _ in range(40)}) == 1


@needs_x86
@pytest.mark.parametrize("operator", ["qlinear_prepack", "qlinear_pointwise"])
def test_without_an_onednn_operator_the_run_goes_on_in_fp32(
    naon, tiny_model, monkeypatch, operator
):
    class Lacking:
        def __getattr__(self, name, real=torch.ops.onednn):
            return getattr(real, f"gone_{name}" if name == operator else name)

    monkeypatch.setattr(torch.ops, "onednn", Lacking())
    status, out, err = naon("order", "in.jsonl", "--model", tiny_model, "--device=cpu")
    assert (status, share_right(out) >= 0.9) == (0, True)
    assert "lacks the oneDNN operators that int8 needs; going on in fp32" in err
    assert err.endswith("on cpu in fp32\n")


@pytest.mark.parametrize(("bf16", "precision"), [(True, "bf16"), (False, "fp32")])
def test_arm_takes_bf16_where_it_has_it(naon, tiny_model, monkeypatch, bf16, precision):
    arm = {"architecture": "arm64", "neon": True, "bf16": bf16}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: arm)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    _, _, err = naon("order", "in.jsonl", "--model", tiny_model, "--device=cpu")
    assert err.endswith(f"on cpu in {precision}\n")
    assert "oneDNN" not in err
    with pytest.raises(NaonError, match="only on x86"):
        Orderer.from_pretrained(tiny_model, device="cpu", precision="int8")


def test_training_says_why_it_cannot_use_int8(tmp_path, tiny_bert, monkeypatch, caplog):
    monkeypatch.setattr(optimising, "cpu_has_vnni", lambda: False)
    train(toy_settings(tmp_path, tiny_bert, epochs=0.05, int8=True), tmp_path / "model")
    assert "--int8 is quicker only on a CPU with AVX-512 VNNI" in caplog.text
