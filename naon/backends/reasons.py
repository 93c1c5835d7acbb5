"""Picking the one line of a library's error that a person needs."""

import re

_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception):\s+", re.MULTILINE)
_GRPC_STATUS = re.compile(r"^[A-Z_]+: ")
_MAX_CHARACTERS = 300


def error_reason(message: str) -> str:
    """The first line of the innermost error, or "" if there is none.

    A traceback ends with its exception, and gRPC's chain of causes with the last cause. But an
    exception's own text starts with the reason: CUDA's goes on with lines of general advice.
    """
    innermost = _EXCEPTION.split(message.strip())[-1]
    line = innermost.partition("\n")[0].rpartition("last error: ")[2]
    return _GRPC_STATUS.sub("", line).strip()[:_MAX_CHARACTERS]
