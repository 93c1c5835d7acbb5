"""The choices and defaults that the library and the commands share. Quick to import."""

from typing import Any, Literal, get_args

from naon.errors import UsageError

Unit = Literal["sentence", "line", "paragraph"]
Decoder = Literal["greedy", "assignment", "search"]
OnError = Literal["keep", "skip", "stop"]
Measured = Literal["order", "repair", "insert", "score"]
OutputKind = Literal["json", "text"]
Precision = Literal["auto", "int8", "bf16", "fp16", "fp32"]

MAX_SENTENCES = 256
MAX_ALTERNATIVES = 1000
MIN_CONFIDENCE = 0.65
TIMEOUT = 120.0
RETRY_FOR = 180.0


def check_choice(name: str, value: str, choices: Any) -> None:
    """Refuse a value outside the Literal type `choices`."""
    if value not in get_args(choices):
        raise UsageError(f"{name} is {value!r}; choose from {', '.join(get_args(choices))}")


def check_positive(name: str, value: Any) -> None:
    if value is not None and not (hasattr(value, "__float__") and value > 0):
        raise UsageError(f"{name} is {value!r}; it must be a number above 0")
