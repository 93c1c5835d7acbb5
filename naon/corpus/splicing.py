"""Adding a key to a JSON object's text, so that every other value keeps its spelling."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from naon.corpus.records import LENIENT, Record, dumps

_BETWEEN = re.compile(r"[\s,:]*")


def splice(
    record: Record,
    key: str,
    added: dict[str, Any],
    keep: Collection[str] | None,
    outdated: Collection[str] = (),
) -> bytes:
    """The record, or the fields in `keep`, with `added` under `key`, merged into what is there.

    Of what is there, the keys in `outdated` are dropped.
    """
    value = dumps(added)
    if keep is None and key not in record.fields:
        members = [record.raw[1:-1]] if record.fields else []
    else:
        members, earlier = [], "{}"
        for name, member, text in _members(record.raw.decode()):
            if name == key:
                earlier = text
            elif keep is None or name in keep:
                members.append(member.encode())
        gone = {*added, *outdated}
        stay = [member.encode() for name, member, _ in _members(earlier) if name not in gone]
        value = b"{%b}" % b",".join([*stay, value[1:-1]] if added else stay)
    return b"{%b}" % b",".join([*members, b"%b:%b" % (dumps(key), value)])


def _members(text: str) -> Iterator[tuple[str, str, str]]:
    """For each member of a valid object: its name, its whole text, and its value's text."""

    def past_punctuation(at: int) -> int:
        return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]

    start = past_punctuation(1)
    while text[start] != "}":
        name, end = LENIENT.raw_decode(text, start)
        middle = past_punctuation(end)
        _, end = LENIENT.raw_decode(text, middle)
        yield name, text[start:end], text[middle:end]
        start = past_punctuation(end)
