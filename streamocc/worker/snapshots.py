"""When a partition's journal gives way to a snapshot."""

# In `Journal.work`, of which a restore does about 30 MB a second.
_SHORT_RESTORE, _LONG_RESTORE = 32_000_000, 160_000_000
_WRITTEN_PER_READ = 1.5


class Snapshots:
    """One is due once the input has paid for it, so that writes stay in proportion to that; but not
    while a restore is short anyway, and always before it is long."""

    def __init__(self, interval: int | None) -> None:
        self.taken_at: int | None = None
        self._interval = interval
        self._last_bytes = self._bytes_since = 0  # as stored: of the snapshot, and of the journal
        self._read = 0  # bytes of events since the snapshot

    def due(self, now: int, work: int) -> bool:
        """`work` is the journal's."""
        if self.taken_at is None:
            return True
        if self._interval is not None and now - self.taken_at >= self._interval:
            return work > 0
        if self._last_bytes + self._bytes_since <= _WRITTEN_PER_READ * self._read:
            return work >= _SHORT_RESTORE
        # Where loading the snapshot is most of a restore, more of them would hardly shorten it.
        return work >= max(_LONG_RESTORE, 2 * self._last_bytes)

    def begin(self, now: int) -> None:
        self.taken_at, self._last_bytes, self._bytes_since, self._read = now, 0, 0, 0

    def read(self, size: int) -> None:
        self._read += size

    def stored(self, size: int, *, snapshot: bool) -> None:
        if snapshot:
            self._last_bytes += size
        else:
            self._bytes_since += size
