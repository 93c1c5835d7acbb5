"""Choosing a text file's reader. A flag decides, then the suffix and the content."""

import re
from collections.abc import Iterator

from naon.corpus import plain
from naon.corpus.choices import Reading
from naon.corpus.compression import format_suffix
from naon.corpus.cursor import CHUNK, DamagedFile
from naon.corpus.headers import find_header, guess_header
from naon.corpus.json_records import read_json
from naon.corpus.lines import Lines, is_blank
from naon.corpus.records import Origin, Record
from naon.corpus.sources import FORMATS, MARKDOWN
from naon.corpus.tables import read_table

# Prose may start with a bracket too, as in [[Ann]] ran, or ["No," she said].
_JSON = re.compile(
    r'[\s\[]*+\{\s*+["}]|\s*+\[[\s\[]*+(?:\]\s*[,\]]|"(?:[^"\\]|\\.?)*+"?\s*+(?:[,\]]|$))'
)
# Few, so that JSON from a slow pipe doesn't wait for more.
_HEAD_CHARACTERS = 512
_DOUBT = "this is read as {}, as with --format {}; if it is {}, use --format {}"


def read_text(lines: Lines, origin: Origin, reading: Reading) -> Iterator[Record]:
    suffix = format_suffix(origin.file)
    kind = reading.format or ("markdown" if suffix in MARKDOWN else FORMATS.get(suffix))
    head = "".join(lines.sample(_HEAD_CHARACTERS))
    if suffix == ".json" and re.fullmatch(r"\s*\[\s*\]\s*", head):
        return iter(())
    if kind == "json" or (not reading.format and _JSON.match(head)):
        return read_json(lines, origin)
    if kind == "markdown":
        return plain.read_markdown(lines, origin)
    if kind == "parquet":
        raise DamagedFile(f"{origin.file} is cut short or not Parquet; fetch it again")
    sample = lines.sample(CHUNK)
    filled = [line for line in sample if not is_blank(line)]
    if kind and kind.startswith(("csv", "tsv")):
        return _read_delimited(lines, origin, reading, filled, tabbed=kind.startswith("tsv"))
    if not reading.format:
        header = find_header(filled, reading.field, tabbed=False)
        # "Sound, images, text" may as well be a title, and is one if a blank line follows.
        if header and header.certain and not (header.padded and is_blank(sample[1])):
            if header.padded:
                origin.warn(_DOUBT.format("a table", "csv", "prose", "text"))
            return read_table(lines, origin, header, reading)
        if plain.has_eos(filled) and (kind is None or reading.unit == "sentence"):
            return plain.read_lines(lines, origin, plain.EOS)
        if kind is None:
            return read_json(lines, origin)
        if plain.has_tabs(filled) and reading.unit == "sentence":
            origin.warn(_DOUBT.format("sentences between tabs", "tsv", "prose", "text"))
            return plain.read_lines(lines, origin, "\t")
    if kind == "text" and reading.unit == "sentence" and plain.is_unwrapped(sample):
        origin.warn(_DOUBT.format("a document a line", "lines", "one document", "paragraphs"))
        kind = "lines"
    if kind == "lines":
        return plain.read_lines(lines, origin, None)
    return plain.read_paragraphs(
        lines, origin, whole=reading.unit == "paragraph" or kind == "document"
    )


def _read_delimited(
    lines: Lines, origin: Origin, reading: Reading, filled: list[str], tabbed: bool
) -> Iterator[Record]:
    header, first = find_header(filled, reading.field, tabbed), "".join(filled[:1])
    if not header and plain.has_eos(filled) and (tabbed or not reading.format):
        titled = plain.EOS not in first and guess_header(first, tabbed=True)
        if not titled:
            return plain.read_lines(lines, origin, plain.EOS)
    if header := header or guess_header(first, tabbed):
        return read_table(lines, origin, header, reading)
    if plain.has_labels(filled):
        origin.warn("with no header, each cell is read as a sentence; if not, use --format text")
    return plain.read_lines(lines, origin, "\t")
