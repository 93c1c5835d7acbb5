"""A request's records → questions for the model, and the schema that describes them."""

from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from naon.app.batching import Question
from naon.corpus.fields import find_document
from naon.errors import DocumentError
from naon.options import Unit
from naon.tasks.insert import InsertTask
from naon.tasks.order import OrderTask
from naon.tasks.repair import RepairTask
from naon.tasks.score import ScoreTask
from naon.tasks.stitch import StitchTask
from naon.tasks.task import Task
from naon.text.document import read_content
from naon.text.layout import Exchange, with_exchanges

Kind = type[Task[Any, Any]]
# Each task, with what a record may bring for it besides the document.
TASKS: dict[Kind, dict[str, str]] = {
    OrderTask: {"pins": "array", "chains": "array", "candidates": "array"},
    RepairTask: {},
    InsertTask: {"insert": "string"},
    ScoreTask: {},
    StitchTask: {"boxes": "array"},
}
# The options that a caller may set. No other may name a file or a model, or raise a limit.
_OPTIONS = {
    *("unit", "language", "decoder", "keep_first", "keep_last", "alternatives", "verify"),
    *("min_confidence", "sentence", "max_windows", "transitions"),
}
_adapter = cache(TypeAdapter)


def _checked(kind: Any, value: object) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise DocumentError(": ".join([*map(str, first["loc"]), problem])) from None


def question(kind: Kind, record: object, settled: dict[str, object]) -> Question:
    """`settled` has the server's own options. Raises `DocumentError`."""
    if isinstance(record, list):
        record = {"sentences": record}
    if not isinstance(record, dict) or not (found := find_document(record, None))[1]:
        raise DocumentError('send {"text": "..."} or {"sentences": [...]}, or a list of them')
    if not isinstance(markdown := record.get("markdown", False), bool):
        raise DocumentError("markdown must be true or false")
    given = {name: record[name] for name in _OPTIONS if record.get(name) is not None}
    own = {name: record[name] for name in TASKS[kind] if name in record}
    return Question(_checked(kind, settled | given), found[0], markdown, own)


def described(kind: Kind) -> dict[str, Any]:
    """The task's request and answer, for OpenAPI."""
    options = _adapter(kind).json_schema()["properties"]
    asked = {
        "text": {"type": "string"},
        "sentences": {"type": "array", "items": {"type": "string"}},
        "markdown": {"type": "boolean", "default": False},
        **{name: {"type": of} for name, of in TASKS[kind].items()},
        **{name: schema for name, schema in options.items() if name in _OPTIONS},
    }

    def content(properties: dict[str, Any]) -> dict[str, Any]:
        one = {"type": "object", "properties": properties}
        return {"application/json": {"schema": {"oneOf": [one, {"type": "array", "items": one}]}}}

    keys = content({each.name: {} for each in fields(kind.result_type)})
    return {
        "requestBody": {"required": True, "content": content(asked)},
        "responses": {"200": {"description": kind.result_type.__doc__, "content": keys}},
    }


class _Move(BaseModel):
    source: int = Field(alias="from", ge=0)
    to: int = Field(ge=0)
    length: int = Field(1, ge=1)
    starts_paragraph: bool = False


class _Edit(BaseModel):
    text: str
    moves: list[_Move] = Field([], max_length=200)
    unit: Unit = "sentence"
    markdown: bool = False


def moved(record: object) -> dict[str, Any]:
    """A text after some moves, each numbered as the one before left it. No model is asked."""
    edit = _checked(_Edit, record)
    document = read_content(edit.text, None, edit.unit, markdown=edit.markdown)
    for move in (move for move in edit.moves if move.source != move.to):
        start, end, text = move.source, move.source + move.length, None
        if max(end, move.to + move.length) <= len(document.spans):
            up = move.to < start
            cuts = (move.to, start, end) if up else (start, end, move.to + move.length)
            # At the start of its own paragraph, a sentence stays in that paragraph.
            earlier = not move.starts_paragraph and move.to != document.paragraph_at(start).start
            text = with_exchanges(document, [Exchange(*cuts, joins_earlier=earlier, up=up)])
        if text is None:
            raise DocumentError("that move can't be made in this text")
        document = read_content(text, None, edit.unit, markdown=edit.markdown)
    return {"text": document.text, "spans": list(document.spans)}
