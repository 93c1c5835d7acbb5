"""gzip, zstd, xz and bzip2: known by content when read, and by suffix when written."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from naon.corpus.cursor import CHUNK, Cursor, DamagedFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# A decompressor holds its whole window. This is what the `zstd` command allows, and twice `xz -9`.
_WINDOW_LOG = 27


class _GzipDecompressor:
    """zlib's decompressor, with the interface that the other three share."""

    def __init__(self) -> None:
        self._inner = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        plain = self._inner.decompress(self._inner.unconsumed_tail + data, most)
        self.needs_input = len(plain) < most
        self.eof, self.unused_data = self._inner.eof, self._inner.unused_data
        return plain


@dataclass(frozen=True)
class Codec:
    suffixes: tuple[str, ...]
    magic: bytes
    """A pattern that matches the start of a member."""
    decompressor: Callable[[], Any]
    compress: Callable[[bytes], bytes]
    """Gives one whole member. Members can be joined, which is how a compressed output grows."""


CODECS = (
    Codec(
        (".gz", ".gzip"),
        rb"\x1f\x8b",
        _GzipDecompressor,
        partial(gzip.compress, compresslevel=3, mtime=0),
    ),
    Codec(
        (".zst", ".zstd"),
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        partial(
            zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: _WINDOW_LOG}
        ),
        partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1}),
    ),
    Codec(
        (".xz",),
        rb"\xfd7zXZ\x00",
        partial(lzma.LZMADecompressor, memlimit=2**_WINDOW_LOG + 2**20),
        partial(lzma.compress, preset=1),
    ),
    Codec((".bz2",), rb"BZh[1-9](?:1AY|\x17rE)", bz2.BZ2Decompressor, bz2.compress),
)
_MAGIC_BYTES = 7
_PADDING = re.compile(rb"\0+")


def codec_for(name: str) -> Codec | None:
    return next((codec for codec in CODECS if name.lower().endswith(codec.suffixes)), None)


def format_suffix(name: str) -> str:
    """The suffix that names the format: ".csv" for "a.CSV.gz", and "" for "a.gz"."""
    parts = os.path.basename(name).lower().split(".")[1:]
    parts = parts[:-1] if codec_for(name) else parts
    return f".{parts[-1]}" if parts else ""


def _codec_at(cursor: Cursor) -> Codec | None:
    head = cursor.peek(_MAGIC_BYTES)
    return next((codec for codec in CODECS if re.match(codec.magic, head)), None)


def decompressed(cursor: Cursor, name: str) -> Iterator[bytes]:
    """The content, compressed or not, in small chunks. Raises `DamagedFile` where it breaks."""
    cut_short = DamagedFile(f"{name} is cut short; fetch it again")
    if not _codec_at(cursor):
        if codec_for(name) and len(cursor.peek(_MAGIC_BYTES)) < _MAGIC_BYTES:
            raise cut_short
        yield from iter(cursor.chunk, b"")
    # The standard library's file classes would pass silently over a damaged later member.
    while cursor.more():
        if not (codec := _codec_at(cursor)):
            raise DamagedFile(f"{name} is cut short or damaged after a member; fetch it again")
        member = codec.decompressor()
        while not member.eof:
            if member.needs_input and not cursor.more():
                raise cut_short
            try:
                plain = member.decompress(cursor.chunk() if member.needs_input else b"", CHUNK)
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                if "memory" in str(error).lower():
                    unpack = "xz -dc" if ".xz" in codec.suffixes else "zstd -dc --long=31"
                    raise DamagedFile(
                        f"{name} needs a window over the limit of {2**_WINDOW_LOG >> 20} MiB; "
                        f"unpack it with `{unpack}`, to a file or a pipe"
                    ) from error
                raise DamagedFile(f"{name} is damaged ({error}); fetch it again") from error
            if plain:
                yield plain
        cursor.unread(member.unused_data)
        while cursor.more() and cursor.take(cursor.match(_PADDING)):
            pass
