"""Keeping worker threads from waiting long for Python's interpreter lock."""

import os
import sys
import threading

# torch lets go of the lock for each of a batch's hundreds of operations. A busy thread that takes
# it keeps it for the switch interval, which at the usual 5 ms would stall the batch for seconds.
_SWITCH_SECONDS = 5e-5


class _ShortTurns:
    """A block during which threads take short turns. Blocks may overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._before = 0.0

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._before = sys.getswitchinterval()
                sys.setswitchinterval(min(self._before, _SWITCH_SECONDS))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                sys.setswitchinterval(self._before)


short_turns = _ShortTurns()
if hasattr(os, "register_at_fork"):
    # Another thread may hold the lock at a fork, and that thread isn't in the child.
    os.register_at_fork(after_in_child=short_turns.__init__)  # type: ignore[misc]
