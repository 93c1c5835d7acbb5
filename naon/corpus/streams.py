"""A file is a stream of chunks of bytes. These look ahead in it, and part it into lines."""

import codecs
import json
from collections.abc import Iterator

from naon.corpus.records import MIB, DamagedFile

CHUNK = 1 << 16
Chunks = Iterator[bytes]
_UNSEEN = b" \t\r\n" + codecs.BOM_UTF8


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """The start, with at least `size` bytes that aren't blank, and the whole stream again."""
    head, damage = bytearray(), None
    try:
        while size > 0 and len(head) < 2 * MIB and (chunk := next(chunks, None)) is not None:
            head += chunk
            size -= len(chunk.strip(_UNSEEN))
    except DamagedFile as error:
        damage = error

    def again() -> Chunks:
        yield bytes(head)
        if damage:
            raise damage
        yield from chunks

    return bytes(head), again()


def as_utf8(chunks: Chunks, name: str) -> Chunks:
    """What a byte-order mark shows to be UTF-16 or UTF-32 is converted."""
    head, chunks = peek(chunks, 4)
    encoding = json.detect_encoding(head)
    if encoding in ("utf-16", "utf-32"):
        # Half a character stays invalid, and makes an error of only the record that holds it.
        texts = codecs.iterdecode(chunks, encoding, "surrogatepass")
        chunks = (text.encode(errors="surrogatepass") for text in texts)
    try:
        yield from chunks
    except UnicodeDecodeError as error:
        raise DamagedFile(f"{name} is cut short or not valid {encoding.upper()}") from error


def split_lines(chunks: Chunks, limit: int) -> Iterator[bytes]:
    """Each keeps its end, which is LF, CRLF or CR.

    A line over `limit` is cut a little past it. Its count of quotes stays odd or even, which is
    what shows where a table's row ends.
    """
    held = bytearray()
    for chunk in filter(None, chunks):
        # A last CR waits, since LF may follow.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        if end or held.endswith(b"\r"):
            yield from (bytes(held) + chunk[:end]).splitlines(keepends=True)
            held.clear()
        rest = chunk[end:]
        held += rest if len(held) <= limit else b'"' * (rest[:-1].count(b'"') % 2) + rest[-1:]
    if held:
        yield bytes(held)
