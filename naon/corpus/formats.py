"""Choosing a text file's reader. A flag decides, then the suffix and the content."""

import re
from collections.abc import Iterator
from functools import partial

from naon.corpus import plain
from naon.corpus.choices import Reading
from naon.corpus.compression import format_suffix
from naon.corpus.headers import find_header, guess_header
from naon.corpus.json_records import read_json
from naon.corpus.records import BOM, EOS, DamagedFile, Origin, Record, decoded, is_blank
from naon.corpus.sources import FORMATS, MARKDOWN
from naon.corpus.streams import CHUNK, Chunks, peek, split_lines
from naon.corpus.tables import read_table

# Prose may start with a bracket too, as in [[Ann]] ran, ["No," she said] or ["Tea"](a link).
_JSON = re.compile(
    r'[\s\[]*+\{\s*+["}]|\s*+\[[\s\[]*+(?:\]\s*[,\]]|'
    r'"(?:[^"\\]|\\.?)*+"?\s*+(?:,\s*+(?:"|$)|\][ \t]*+(?:[,\]\r\n]|$)|$))'
)
_MARKUP = {
    r"WEBVTT|\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->": "subtitles, whose times fix their order; to use the "
    "words, save them without the numbers and times as a .txt file",
    r"\{\\rtf": "an RTF document; save it as plain text",
    r"(?i)<!doctype|<html|<\?xml": "HTML or XML; convert it to Markdown, as with pandoc",
}
# Few, so that JSON from a slow pipe doesn't wait for more.
_HEAD_BYTES = 512
_DOUBT = "this is read as {}, as with --format {}; if it is {}, use --format {}"


def read_text(chunks: Chunks, origin: Origin, reading: Reading) -> Iterator[Record]:
    suffix, guessing = format_suffix(origin.file), not reading.format
    kind = reading.format or ("markdown" if suffix in MARKDOWN else FORMATS.get(suffix, ""))
    if kind == "markdown":
        return plain.read_plain(split_lines(chunks, origin.limit), origin, "markdown", whole=True)
    start, chunks = peek(chunks, _HEAD_BYTES)
    head = decoded(start).lstrip(BOM)
    if suffix == ".json" and re.fullmatch(r"\s*\[\s*\]\s*", head):
        return iter(())
    for pattern, what in _MARKUP.items():
        if guessing and re.match(pattern, head.lstrip()):
            raise DamagedFile(f"{origin.name} is {what}")
    if kind == "json" or (guessing and _JSON.match(head)):
        return read_json(head, chunks, origin)
    if kind == "parquet":
        raise DamagedFile(f"{origin.file} is cut short or not Parquet; fetch it again")

    start, chunks = peek(chunks, CHUNK)
    sample = [decoded(line).lstrip(BOM) for line in start.splitlines(keepends=True)]
    filled = [line for line in sample if not is_blank(line)]
    lines = split_lines(chunks, origin.limit + 2)
    by_line = partial(plain.read_plain, lines, origin, "line")
    by_sentence = reading.unit == "sentence" and not reading.pdf
    if kind.startswith(("csv", "tsv")):
        tabbed, first = kind.startswith("tsv"), "".join(filled[:1])
        header = find_header(filled, reading.field, tabbed)
        titled = header or (EOS not in first and guess_header(first, tabbed=True))
        if not titled and plain.has_eos(filled) and (tabbed or guessing):
            return by_line(separator=EOS)
        if header := header or guess_header(first, tabbed):
            return read_table(lines, origin, header, kind)
        if plain.has_labels(filled):
            origin.warn(
                "with no header, each cell is read as a sentence; if not, use --format text"
            )
        return by_line(separator="\t")
    if guessing:
        header = find_header(filled, reading.field, tabbed=False)
        # "Sound, images, text" may as well be a title, and is one if a blank line follows.
        if header and header.certain and not (header.padded and is_blank(sample[1])):
            if header.padded:
                origin.warn(_DOUBT.format("a table", "csv", "prose", "text"))
            return read_table(lines, origin, header, kind)
        if plain.has_eos(filled) and (by_sentence or not kind):
            return by_line(separator=EOS)
        if not kind and filled and plain.share(filled, _JSON.match) < 0.5:
            raise DamagedFile(
                f"{origin.name} is neither JSON nor a table with the document's field; "
                "for prose, use --format text or markdown, and for a table, --field"
            )
        if not kind:
            return read_json(head, chunks, origin)
        if by_sentence and plain.has_tabs(filled):
            origin.warn(_DOUBT.format("sentences between tabs", "tsv", "prose", "text"))
            return by_line(separator="\t")
    if kind == "text" and by_sentence and plain.is_unwrapped(sample):
        origin.warn(_DOUBT.format("a document a line", "lines", "one document", "paragraphs"))
        return by_line()
    whole = reading.unit == "paragraph" or kind == "document" or (reading.pdf and kind == "text")
    whole = whole or (kind == "text" and len(start) < CHUNK and plain.is_jumble(filled))
    return by_line() if kind == "lines" else plain.read_plain(lines, origin, "paragraph", whole)
