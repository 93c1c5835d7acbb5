import numpy as np
import pytest
import torch

from naon.backends.batching import Batch
from naon.backends.local.backend import LocalBackend
from naon.backends.protocol import BatchError
from naon.backends.reasons import error_reason
from naon.backends.remote.transports import classify

REASON = "CUDA error: an illegal memory access was encountered"
CUDA = f"""{REASON}
CUDA kernel errors might be asynchronously reported at some other API call, so the stacktrace \
below might be incorrect.
For debugging consider passing CUDA_LAUNCH_BLOCKING=1
Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.

"""
TRACEBACK = """The following operation failed in the TorchScript interpreter.
Traceback of TorchScript (most recent call last):
  File "guarded.py", line 60, in forward
    found = torch.stack(columns).tolist()
            ~~~~~~~~~~~~~~~~~~~~~~~~~~~ <--- HERE
    if max(found[3]) > 0:
        raise ValueError("only quoted")
"""


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (CUDA, REASON),
        (f"torch.AcceleratorError: {CUDA}", REASON),
        (f"{TRACEBACK}RuntimeError: {CUDA}", REASON),
        (f"{TRACEBACK}RuntimeError: {TRACEBACK}RuntimeError: {CUDA}", REASON),
        (f"{TRACEBACK}builtins.ValueError: input_ids is empty\n", "input_ids is empty"),
        (f"{TRACEBACK}RuntimeError: \nOn a line of its own\nAdvice", "On a line of its own"),
        (f"{CUDA}Exception raised from check at Exception.cpp:44:\nframe #0: c10::Error", REASON),
        ("failed to connect to all addresses; last error: UNKNOWN: refused", "refused"),
        (" \n", ""),
    ],
)
def test_the_reason_is_the_first_line_of_the_innermost_error(message, reason):
    assert error_reason(message) == reason


def test_a_servers_cuda_error_gives_its_reason():
    message = f"in ensemble 'naon_v1', PyTorch execute failure: {TRACEBACK}RuntimeError: {CUDA}"
    assert str(classify("INTERNAL", message)) == REASON


def test_a_cuda_error_in_process_gives_its_reason():
    def forward(input_ids, sentence_lengths):
        raise RuntimeError(CUDA)

    backend = LocalBackend(forward, None, torch.device("cpu"))
    with pytest.raises(BatchError, match=f"^{REASON}$"):
        backend.submit(Batch(np.zeros((1, 2), np.int32), np.ones((1, 2), np.int32))).result()
    backend.close()
