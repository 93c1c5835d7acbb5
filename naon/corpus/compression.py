"""gzip, zstd, xz and bzip2: known by content when read, and by suffix when written."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from backports import zstd

from naon.corpus.records import MIB, DamagedFile
from naon.corpus.streams import CHUNK, Chunks, peek

# A decompressor holds its whole window. This is zstd's own limit, and twice what `xz -9` needs.
_WINDOW_MIB = 128
_MAGIC_BYTES = 7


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
        partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
        partial(gzip.compress, compresslevel=3, mtime=0),
    ),
    Codec(
        (".zst", ".zstd"),
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        zstd.ZstdDecompressor,
        partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1}),
    ),
    Codec(
        (".xz",),
        rb"\xfd7zXZ\x00",
        partial(lzma.LZMADecompressor, memlimit=(_WINDOW_MIB + 1) * MIB),
        partial(lzma.compress, preset=1),
    ),
    Codec((".bz2",), rb"BZh[1-9](?:1AY|\x17rE)", bz2.BZ2Decompressor, bz2.compress),
)


def codec_for(name: str) -> Codec | None:
    return next((codec for codec in CODECS if name.lower().endswith(codec.suffixes)), None)


def format_suffix(name: str) -> str:
    """The suffix that names the format: ".csv" for "a.CSV.gz", and "" for "a.gz"."""
    parts = os.path.basename(name).lower().split(".")[1:]
    parts = parts[:-1] if codec_for(name) else parts
    return f".{parts[-1]}" if parts else ""


def decompressed(chunks: Chunks, name: str) -> Chunks:
    """The content, compressed or not, in small chunks. Raises `DamagedFile` where it breaks."""
    head, chunks = peek(chunks, _MAGIC_BYTES)
    if codec := next((codec for codec in CODECS if re.match(codec.magic, head)), None):
        return _members(chunks, codec, name)
    if codec_for(name) and len(head) < _MAGIC_BYTES:
        raise DamagedFile(f"{name} is cut short; fetch it again")
    return chunks


def _members(chunks: Chunks, codec: Codec, name: str) -> Chunks:
    """The standard library's file classes would pass silently over a damaged later member."""
    member: Any = None
    for data in chunks:
        # Zeros may pad the space between members.
        while member or (data := data.lstrip(b"\0")):
            member = member or codec.decompressor()
            try:
                yield (plain := member.decompress(data, CHUNK))
            except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                if "memory" not in str(error).lower():
                    raise DamagedFile(f"{name} is damaged ({error}); fetch it again") from error
                unpack = "xz -dc" if ".xz" in codec.suffixes else "zstd -dc --long=31"
                raise DamagedFile(
                    f"{name} needs a window over the limit of {_WINDOW_MIB} MiB; "
                    f"unpack it with `{unpack}`, to a file or a pipe"
                ) from error
            data = getattr(member, "unconsumed_tail", b"")
            if member.eof:
                member, data = None, member.unused_data
            elif not plain:
                break
    if member:
        raise DamagedFile(f"{name} is cut short; fetch it again")
