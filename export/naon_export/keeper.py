"""Runs a server for as long as its owner lives, then cleans up after it.

Usage: keeper.py SHARED_MEMORY_PREFIX SCRATCH_FOLDER COMMAND...

The owner holds this process's standard input. A byte on it asks for an orderly stop. Its end,
which the kernel delivers even after `kill -9`, kills the server at once.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 15
_PR_SET_PDEATHSIG = 1


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def keep(prefix: str, scratch: str, command: list[str]) -> int:
    # A service manager signals every process; the owner, or its death, says when to stop.
    signal.signal(signal.SIGTERM, lambda *_: None)
    server = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, process_group=0, preexec_fn=_die_with_parent
    )
    polls_left, abandoned = None, False
    while server.poll() is None and polls_left != 0:
        if select.select([0], [], [], 0.1)[0]:
            if abandoned := not os.read(0, 1):
                break
            server.terminate()
            polls_left = GRACE_SECONDS * 10
        elif polls_left is not None:
            polls_left -= 1
    # The Python backend's processes and shared memory outlive a server that didn't stop in order.
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    status = server.wait()
    for region in Path("/dev/shm").glob(f"{prefix}*"):
        region.unlink(missing_ok=True)
    if abandoned:
        shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], sys.argv[2], sys.argv[3:]))
