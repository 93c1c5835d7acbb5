"""Ctrl-C and SIGTERM, as a `KeyboardInterrupt` that is raised only where it can be caught.

Raised inside an import, it may pass through torch's C++, which aborts the process. Raised inside
a finaliser, it is printed and lost. In both places the signal is sent again a moment later.
"""

import _thread
import signal
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any, Self

_DELAY = 0.02
# An import that takes longer than this, in seconds, has hung.
_PATIENCE = 30.0


class Interrupts:
    """For the main thread. The earlier handlers come back when the block ends."""

    def __init__(self) -> None:
        self.received: int | None = None
        """The last signal."""
        self._heeding = True
        self._deadline: float | None = None
        self._timer = threading.Timer(_DELAY, self._resend)

    def __enter__(self) -> Self:
        # A shell has its background jobs ignore Ctrl-C.
        ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        numbers = [signal.SIGTERM] if ignored else [signal.SIGTERM, signal.SIGINT]
        self._handlers = {number: signal.signal(number, self._handle) for number in numbers}
        self._hook, sys.unraisablehook = sys.unraisablehook, self._unraisable
        return self

    def __exit__(self, *_: object) -> None:
        self.ignore()
        sys.unraisablehook = self._hook
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def ignore(self) -> None:
        """For a command that has ended, and has only its last line to write."""
        self._heeding = False
        self._timer.cancel()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self._heeding:
            return
        self.received = number
        self._timer.cancel()
        stack = traceback.walk_stack(frame) if frame else ()
        places = {each.f_code.co_filename for each, _ in stack}
        self._deadline = self._deadline or time.monotonic() + _PATIENCE
        fragile = places & {"<frozen importlib._bootstrap>", __file__}
        if not fragile or time.monotonic() > self._deadline:
            self._deadline = None
            raise KeyboardInterrupt
        self._postpone()

    def _unraisable(self, lost: Any) -> None:
        if self.received and isinstance(lost.exc_value, KeyboardInterrupt):
            self._postpone()
        else:
            self._hook(lost)

    def _postpone(self) -> None:
        self._timer = threading.Timer(_DELAY, self._resend)
        self._timer.start()

    def _resend(self) -> None:
        number = signal.Signals(self.received or signal.SIGINT)
        # Only a real signal ends a wait, as for standard input. Windows has none to send.
        if hasattr(signal, "pthread_kill"):
            signal.pthread_kill(threading.main_thread().ident or 0, number)
        else:
            _thread.interrupt_main(number)
