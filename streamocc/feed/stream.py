"""Records of one partition that have been fetched and not yet used."""

from dataclasses import replace

import numpy as np

from streamocc.arrays import Ints
from streamocc.config import Settings
from streamocc.errors import UnreadableError
from streamocc.feed.framing import first_reasons, to_json
from streamocc.formats.decoding import decode_labels
from streamocc.kafka.transport import Messages, Partition, Reader
from streamocc.records import Rejection

NO_STOP = 2**63 - 1

_MAX_RECORDS = 20_000
_MAX_BYTES = 4 * 1024 * 1024
_CLOCK_SKEW = 300_000
_YEAR = 365 * 86_400_000
DECODED = np.dtype(
    [
        ("id", "u8"),
        ("offset", "i8"),
        ("time", "i8"),
        ("reach", "i8", 3),
        ("anomalous", "?"),
        ("usable", "?"),
    ]
)


class Stream:
    """It holds every record from offset `first` up to `fetched`. The partition ends at `end`."""

    def __init__(self, reader: Reader, partition: Partition, offset: int, end: int) -> None:
        self.partition = partition
        self.first = self.fetched = offset
        self.end = end
        self.stop = NO_STOP  # no record at or past this offset is ever taken
        self.messages = Messages.none()
        self.reading = False
        self.unreadable: UnreadableError | None = None  # then nothing follows `fetched`
        self._reader = reader

    @property
    def lagging(self) -> bool:
        return self.fetched < self.end

    def has_room(self, buffers: int = 1) -> bool:
        """A pause throws away what the client has fetched ahead, so it lasts until half is used."""
        filled = max(len(self.messages) / _MAX_RECORDS, self.messages.size / _MAX_BYTES) / buffers
        return filled < (1 if self.reading else 0.5)

    def set_reading(self, reading: bool) -> None:
        reading &= self.fetched < self.stop and not self.unreadable
        if reading and not self.reading:
            self._reader.read_from(self.partition, self.fetched)
        elif self.reading and not reading:
            self._reader.pause(self.partition)
        self.reading = reading

    def receive(self, messages: Messages | None, now: int, latest: int) -> None:
        """Call it after every poll: the position can move without any record.

        `now` is the wall clock, and `latest` is the latest record time that a task has met.
        """
        if messages and (messages := messages[: np.searchsorted(messages.offsets, self.stop)]):
            self._extend(replace(messages, times=_plausible(messages.times, now, latest)))
        if self.reading and (messages or self.lagging):
            try:
                self.fetched = min(self._reader.position(self.partition), self.stop)
            except UnreadableError as error:
                self.unreadable = error
                self.set_reading(False)
                self.fetched = int(messages.offsets[-1]) + 1 if messages else self.fetched
                self.end = self.fetched

    def decline(self) -> None:
        """Instead of `receive`: what the last poll returned is to be fetched again later."""
        self.set_reading(False)
        self.end = max(self.end, self.fetched + 1)

    def row_of(self, offset: int) -> int:
        return int(np.searchsorted(self.messages.offsets, offset))

    def offset_of(self, row: int) -> int:
        return int(self.messages.offsets[row]) if row < len(self.messages) else self.fetched

    def drop_before(self, offset: int) -> None:
        self.messages = self.messages[self.row_of(offset) :]
        self.first = offset

    def _extend(self, messages: Messages) -> None:
        self.messages = Messages.joined([self.messages, messages])


class LabelStream(Stream):
    """Every task hears the same labels, so each is decoded once, as it arrives."""

    def __init__(
        self, reader: Reader, partition: Partition, offset: int, end: int, settings: Settings
    ) -> None:
        super().__init__(reader, partition, offset, end)
        self._settings = settings
        self.decoded = np.zeros(0, DECODED)
        self.rejections: list[Rejection] = []

    def drop_before(self, offset: int) -> None:
        if offset == self.first:
            return
        self.decoded = self.decoded[self.row_of(offset) :]
        self.rejections = [each for each in self.rejections if each.offset >= offset]
        super().drop_before(offset)

    def _extend(self, messages: Messages) -> None:
        values, unreadable = to_json(messages, self._settings, self.partition.topic)
        labels, offsets, rejections = decode_labels(
            values, messages.offsets, messages.times, self._settings
        )
        decoded = np.zeros(len(messages), DECODED)
        decoded["offset"], decoded["time"] = messages.offsets, messages.times
        rows = np.searchsorted(messages.offsets, offsets)
        decoded["id"][rows], decoded["anomalous"][rows] = labels.ids, labels.anomalous
        decoded["usable"][rows], decoded["reach"][rows] = True, labels.all_reaches()
        self.decoded = np.append(self.decoded, decoded)
        self.rejections += first_reasons(unreadable + rejections)
        super()._extend(messages)


def _plausible(times: Ints, now: int, latest: int) -> Ints:
    """A record from the future, or from 1970 among later ones, takes its neighbour's time.

    Otherwise one wrong clock would empty the rolling window, or make an event's label too late.
    """
    good = (times > 0) & (times <= now + _CLOCK_SKEW)
    if times[good].max(initial=latest) > 10 * _YEAR:
        good &= times > _YEAR
    if not good.any():
        return np.where(times > now, now, latest or now)
    nearest = np.maximum.accumulate(np.where(good, np.arange(len(times)), good.argmax()))
    return times[nearest]
