"""Reads a log file as chunks of UTF-8, decompressing zstd and transcoding UTF-16 and UTF-32."""

import codecs
import json
from collections.abc import Iterator
from compression import zstd
from itertools import chain
from typing import BinaryIO

from graphsvc.domain.errors import InvalidInputError

MAX_EXPANSION_RATIO = 500
BASE_EXPANSION_BYTES = 16 << 20
"""The decompressed size that is allowed in addition to `MAX_EXPANSION_RATIO` times the compressed size."""

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_CHUNK_BYTES = 1 << 18


def iter_utf8_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Read `stream` from its start. UTF-8 is not decoded here, so an invalid byte affects only its own line."""
    chunks = _decompress(stream) if _is_compressed(stream) else iter(lambda: stream.read(_CHUNK_BYTES), b"")
    first_chunk = next(chunks, b"")
    chunks = chain([first_chunk], chunks)
    encoding = json.detect_encoding(first_chunk)
    return chunks if encoding == "utf-8" else map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))


def validate_compression(stream: BinaryIO) -> None:
    """Raise InvalidInputError for invalid zstd data before any of the file's sessions is imported."""
    if _is_compressed(stream):
        for _chunk in _decompress(stream):
            pass


def _is_compressed(stream: BinaryIO) -> bool:
    stream.seek(0)
    magic = stream.read(len(ZSTD_MAGIC))
    stream.seek(0)
    return magic == ZSTD_MAGIC


def _decompress(stream: BinaryIO) -> Iterator[bytes]:
    try:
        with zstd.ZstdFile(stream) as file:
            while chunk := file.read(_CHUNK_BYTES):
                if file.tell() > BASE_EXPANSION_BYTES + MAX_EXPANSION_RATIO * stream.tell():
                    raise InvalidInputError(
                        f"the zstd data expands more than {MAX_EXPANSION_RATIO} times; decompress it first"
                    )
                yield chunk
    except EOFError:
        raise InvalidInputError("the zstd data is truncated") from None
    except zstd.ZstdError as error:
        raise InvalidInputError(f"the zstd data is corrupt ({error})") from None
