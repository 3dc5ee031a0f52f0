"""A run of small blobs that are much alike, each stored as little more than what is new in it."""

import struct

import crc32c
import zstandard

from streamocc.errors import DamagedStateError

_CHECKSUM = _RUN = struct.Struct(">I")
_HISTORY_BYTES = 8192  # of the notes before it, which are a note's dictionary: part of the format
_LEVEL = 6
_BARE = zstandard.FORMAT_ZSTD1_MAGICLESS


class Notes:
    """One run, to be written or to be read, from its first note on.

    A note is the CRC-32C of the rest, the number of its run, and a zstd frame with no magic.
    """

    def __init__(self, run: int) -> None:
        self.run, self.count, self._history = run, 0, b""

    def write(self, blob: bytes) -> bytes:
        wanted = zstandard.ZstdCompressionParameters.from_level(
            _LEVEL, source_size=len(blob), dict_size=len(self._history), format=_BARE
        )
        compressor = zstandard.ZstdCompressor(dict_data=self._seen(), compression_params=wanted)
        rest = _RUN.pack(self.run) + compressor.compress(blob)
        self._pass(blob)
        return _CHECKSUM.pack(crc32c.crc32c(rest)) + rest

    def read(self, name: str, note: bytes | memoryview) -> bytes:
        """`run_of` must have found it whole, and of this run."""
        reader = zstandard.ZstdDecompressor(self._seen(), format=_BARE).decompressobj()
        try:
            blob = reader.decompress(note[_CHECKSUM.size + _RUN.size :])
        except zstandard.ZstdError as error:
            raise DamagedStateError(f"{name} can't be unpacked") from error
        self._pass(blob)
        return blob

    def _seen(self) -> zstandard.ZstdCompressionDict:
        return zstandard.ZstdCompressionDict(self._history, zstandard.DICT_TYPE_RAWCONTENT)

    def _pass(self, blob: bytes) -> None:
        self.count += 1
        self._history = (self._history + blob)[-_HISTORY_BYTES:]


def run_of(name: str, note: bytes | memoryview) -> int:
    rest = note[_CHECKSUM.size :]
    if len(rest) < _RUN.size or _CHECKSUM.unpack_from(note)[0] != crc32c.crc32c(rest):
        raise DamagedStateError(f"{name} fails its checksum")
    return int(_RUN.unpack_from(rest)[0])
