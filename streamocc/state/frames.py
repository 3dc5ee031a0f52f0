"""A blob of state as it is stored anywhere: versioned, compressed and checksummed."""

import struct

import crc32c
import zstandard

from streamocc.errors import DamagedStateError, NewerStateError

VERSION = 2
MAGIC = b"SOCC"
BRISK, SMALL = 1, 3  # levels of compression

_HEADER = struct.Struct(">4sHI")  # the magic, the version, and the CRC-32C of the rest


def frame(blob: bytes, level: int = BRISK) -> bytes:
    body = zstandard.compress(blob, level)
    return _HEADER.pack(MAGIC, VERSION, crc32c.crc32c(body)) + body


def checked(name: str, framed: bytes) -> memoryview:
    """The frame's body, still compressed."""
    if len(framed) < _HEADER.size:
        raise DamagedStateError(f"{name} is missing")
    magic, version, checksum = _HEADER.unpack_from(framed)
    body = memoryview(framed)[_HEADER.size :]
    if magic == MAGIC and version > VERSION:
        raise NewerStateError(f"its format is version {version}, and this worker reads {VERSION}")
    if magic != MAGIC or crc32c.crc32c(body) != checksum:
        raise DamagedStateError(f"{name} fails its checksum")
    return body


def unframe(name: str, framed: bytes, most: int | None = None) -> bytes:
    """A blob of more than `most` bytes is refused before any of it is unpacked."""
    body = checked(name, framed)
    try:
        if most is not None and not 0 <= zstandard.frame_content_size(body) <= most:
            raise DamagedStateError(f"{name} is larger than {most:,} bytes")
        return zstandard.decompress(body)
    except zstandard.ZstdError as error:
        raise DamagedStateError(f"{name} can't be unpacked") from error
