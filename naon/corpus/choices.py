"""The readers' choices and defaults. Quick to import, for the commands' help."""

from dataclasses import dataclass
from typing import Literal

from naon.errors import UsageError
from naon.options import Unit, check_choice

Format = Literal[
    "json",
    "csv",
    "tsv",
    "text",
    "markdown",
    "lines",
    "paragraphs",
    "document",
    "csv-unquoted",
    "tsv-unquoted",
    "csv-backslash",
]

MAX_RECORD_MIB = 16


@dataclass(frozen=True)
class Reading:
    """How files become documents. Every command that reads documents takes these options."""

    field: str | None = None
    unit: Unit = "sentence"
    format: Format | None = None
    max_record_mib: float = MAX_RECORD_MIB
    pdf: bool = False
    """For text from pages: a PDF is read as its blocks, and a text file is one document."""

    def __post_init__(self) -> None:
        check_choice("--unit", self.unit, Unit)
        if not 0 < self.max_record_mib < float("inf"):
            raise UsageError("--max-record-mib must be above 0")


DEFAULT_READING = Reading()
