"""The errors that NAON raises on purpose. Each says what, where and what to do, in one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class NaonError(Exception):
    """The job can't go on. Commands print the message and exit with status 1."""


class UsageError(NaonError, ValueError):
    """An option has a wrong value or conflicts with another. Commands exit with status 2."""


class BackendError(NaonError):
    """The device or the server is broken. No document is to blame, so a job stops resumably."""


class DocumentError(NaonError, ValueError):
    """One document can't be used; the others are unaffected."""


class ForeignError(DocumentError):
    """No model at hand knows a document's language."""


class TooLongError(DocumentError):
    """A document has more sentences than its task takes."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"over the limit of {limit} sentences; {option('max_sentences')} raises it"
        )
        self.limit = limit

    def __reduce__(self) -> tuple[type, tuple[int], dict[str, object]]:
        # The message stays as it was worded where it arose.
        return type(self), (self.limit,), {"args": self.args}


_in_command = ContextVar("in_command", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this block, messages are for a command's user, and name flags and not keywords."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def in_command() -> bool:
    return _in_command.get()


def option(keyword: str, value: str | None = None, flag: str | None = None) -> str:
    """An option as the reader of a message would write it. `flag` is for one spelt otherwise."""
    if in_command():
        return " ".join(filter(None, [flag or f"--{keyword.replace('_', '-')}", value]))
    return keyword if value is None else f'{keyword}="{value}"'
