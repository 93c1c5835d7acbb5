"""How do the pieces of a PDF's or a scan's text go together?"""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from naon.backends.verifier import load_verifier
from naon.corpus.pdf import text_blocks
from naon.errors import DocumentError
from naon.manifest import Manifest
from naon.matching import Floats, Read
from naon.results import Stitching
from naon.stitching.whole import stitch
from naon.tasks.pipeline import Pipeline
from naon.tasks.task import Excerpt, Tag
from naon.tasks.verifying import VerifiedTask
from naon.tasks.view import Row, View
from naon.text.blocks import Block, Box
from naon.text.document import Document, read_content
from naon.text.language import language_of
from naon.text.splitting import Span


@dataclass(frozen=True)
class StitchTask(VerifiedTask[None, Stitching]):
    name = "stitch"
    result_type = Stitching

    verify: bool = field(default=True, kw_only=True)

    def document(
        self, content: object, tag: Tag, tag_bytes: int = 0, markdown: bool = False, **own: object
    ) -> Document[Tag]:
        try:
            pieces = read_content(_pieces(content), tag, self.unit).sentences
            if (boxes := own.get("boxes")) is not None:
                pieces = list(map(Block.at, _boxes(boxes, len(pieces)), pieces))
        except DocumentError as error:
            return Document([], tag, tag_bytes, error=error.with_traceback(None))
        return Document(pieces, tag, tag_bytes, content if isinstance(content, str) else None)

    def requests(self, document: Document[Any]) -> list[Span]:
        """None yet: NAON reads the pieces less their asides, and only if it is needed."""
        return []

    def decode(self, manifest: Manifest, scores: Floats, excerpts: list[Excerpt]) -> list[None]:
        return []

    def answer(self, pipeline: Pipeline, document: Document[Any], parts: list[None]) -> Stitching:
        return self.result(document, parts, pipeline.read)

    def result(
        self, document: Document[Any], parts: list[None], read: Read | None = None
    ) -> Stitching:
        pieces = document.sentences
        boxes = [piece.box for piece in pieces if isinstance(piece, Block)]
        return stitch(
            pieces,
            boxes if len(boxes) == len(pieces) else [],
            "\f" in (document.text or ""),
            self.language or language_of(pieces) or "en",
            load_verifier(self.verifier, self._device).continuations,
            read,
        )

    def view(self, result: Stitching, given: list[str]) -> View:
        rows = [Row(None, "", paragraph) for paragraph in result.text.split("\n\n")]
        moved = "reordered" if self.counted(result) else "in the given order"
        return View(f"{len(result.order)} pieces {moved}, {len(result.aside)} set aside", rows)

    def counted(self, result: Stitching) -> list[str]:
        return [] if result.order == sorted(result.order) else ["changed"]

    def summary(self, counts: Counter[str]) -> list[str]:
        return [f"{counts['changed']:,} reordered"]


def _pieces(content: object) -> object:
    """A PDF's blocks, a text's pages or else its paragraphs, or the list that was given."""
    if isinstance(content, os.PathLike):
        try:
            content = Path(content).read_bytes()
        except OSError as error:
            raise DocumentError(f"can't read {error.filename}: {error.strerror}") from None
    if isinstance(content, bytes):
        return text_blocks(content)
    if not isinstance(content, str):
        return content
    if len(content) < 4096 and re.fullmatch(r"(?i)[^\n\f]*\.pdf", content) and " " not in content:
        raise DocumentError(f'"{content}" is a name, not text; pass a Path, or the file itself')
    if "\f" in content and not content.strip():
        raise DocumentError("these pages have no text; if they are a scan, run OCR first")
    text = content.rstrip()
    return text.split("\f") if "\f" in content else re.split(r"\n\s*\n", text) if text else []


def _boxes(value: object, count: int) -> list[Box]:
    """Heights may be measured up the page or down it: a box's top tells which."""
    try:
        rows = np.array(value, float).reshape(count, 5)
    except (TypeError, ValueError):
        rows = np.array([np.nan])
    if not np.isfinite(rows).all():
        raise DocumentError(f"boxes must be {count} lists of page, left, top, right and bottom")
    if (rows[:, 2] > rows[:, 4]).sum() > count / 2:
        rows[:, 2::2] *= -1
    return [Box(*row) for row in rows.tolist()]
