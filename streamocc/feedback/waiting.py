"""The features of the events whose labels may yet come, within a budget of memory."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamocc.activity import Activity, Counted
from streamocc.arrays import Array, Bools, Hashes, Ints
from streamocc.config import Settings
from streamocc.features.compact import expanded
from streamocc.feedback.pages import INDEX_BYTES, MOST_ROWS, Index, Scored, write
from streamocc.state.store import Stage

DROPPED = Counted(
    "features_dropped",
    "Events whose features feedback.max_megabytes pushed out while a label could still come.",
)

_PAGE_BYTES, _FEWEST_PAGES, _FEWEST_ROWS = 2**21, 64, 64
_SIFTED_SHARE = (
    0.25  # as many rows again are for sifted pages, as the join has for flags and audits
)
_SUSPECTS = 1 / 16  # of a page: the highest scores, among which most missed anomalies are


class _Page(msgspec.Struct):
    first: int  # how many events came before its first
    earliest: int  # of its events' arrivals
    latest: int


class _State(msgspec.Struct):
    added: int = 0
    whole: list[_Page] = []  # the oldest first
    sifted: list[_Page] = []  # older than those
    full: bool = False  # the budget has bitten, and that was said


class Found(NamedTuple):
    """Of some labels, `which` met their event's features. The others are for those that did."""

    which: Bools
    rows: Array
    numbers: Ints  # how many events came before it; −1 in a sifted page


class Waiting:
    """Every event is kept for as long as the join would take its label, if the budget allows.

    If not, the oldest pages are sifted: their flagged, audited and high-scoring events stay far
    longer, since those are the likeliest to get a label or to be anomalies.
    """

    def __init__(
        self, stage: Stage, row: np.dtype[np.void], settings: Settings, activity: Activity
    ) -> None:
        self.dtype, self._labels, self._activity = row, settings.labels, activity
        self._shelf = stage.shelf("waiting", self.dtype)  # by `first`
        self._state = stage.record("pages", _State())
        page_bytes = min(_PAGE_BYTES, settings.feedback.max_bytes // _FEWEST_PAGES)
        self._page_rows = min(max(page_bytes // self.dtype.itemsize, _FEWEST_ROWS), MOST_ROWS)
        self.row_bytes = self.dtype.itemsize + INDEX_BYTES
        self._indices: dict[int, Index] = {}
        self._buffer = np.empty(0, self.dtype)  # the last page is the start of it

    @property
    def added(self) -> int:
        return self._state.added

    @property
    def oldest(self) -> int:
        """Every event from this number on is here."""
        return self._state.whole[0].first if self._state.whole else self.added

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._shelf.arrays.values())) * self.row_bytes

    def add(self, scored: Scored, arrivals: Ints) -> None:
        state, done = self._state, 0
        while done < len(arrivals):
            if not state.whole or state.added - state.whole[-1].first >= self._page_rows:
                state.whole.append(_Page(state.added, int(arrivals[done]), int(arrivals[done])))
            page = state.whole[-1]
            filled = state.added - page.first
            if not (filled and len(self._buffer)):
                self._buffer = np.empty(self._page_rows, self.dtype)
                self._buffer[:filled] = self._shelf.arrays.get(page.first, self._buffer[:0])
            times = arrivals[done : done + self._page_rows - filled]
            write(self._buffer[filled : filled + len(times)], scored, done)
            self._shelf.put(page.first, self._buffer[: filled + len(times)])
            page.earliest = min(page.earliest, int(times.min()))
            page.latest = max(page.latest, int(times.max()))
            state.added, done = state.added + len(times), done + len(times)

    def adopt(self, scored: Scored) -> None:
        """Up to MOST_ROWS events from before all others, whose arrivals aren't known."""
        rows, sifted = np.empty(len(scored.ids), self.dtype), self._state.sifted
        write(rows, scored, 0)
        sifted.append(_Page(-1 - len(sifted), -(2**63), 2**63 - 1))
        self._shelf.put(sifted[-1].first, rows)

    def replace(self, other: "Waiting | None") -> None:
        """By the events of a store with the same features, or by none."""
        self._shelf.arrays.clear()
        self._indices, self._buffer = {}, self._buffer[:0]
        state, theirs = self._state, other._state if other else _State()
        state.added, state.whole, state.sifted = theirs.added, theirs.whole, theirs.sifted
        for number, rows in other._shelf.arrays.items() if other else ():
            self._shelf.put(number, rows)

    def find(self, ids: Hashes, arrivals: Ints) -> Found:
        """Each event's arrival tells in which pages it can be."""
        rows, numbers = np.empty(len(ids), self.dtype), np.empty(len(ids), np.int64)
        missing = np.ones(len(ids), bool)
        earliest, latest = (int(arrivals.min()), int(arrivals.max())) if len(ids) else (0, 0)
        for page in reversed(self._state.sifted + self._state.whole):
            if page.latest < earliest or page.earliest > latest:
                continue
            asked = np.flatnonzero(
                missing & (arrivals >= page.earliest) & (arrivals <= page.latest)
            )
            if not len(asked):
                continue
            own = self._shelf.arrays[page.first]
            if page.first not in self._indices:
                self._indices[page.first] = Index(max(len(own), self._page_rows))
            places = self._indices[page.first].find(own, ids[asked])
            asked, places = asked[places >= 0], places[places >= 0]
            rows.put(asked, own.take(places))
            numbers[asked] = page.first + places if page.first >= self.oldest else -1
            missing[asked] = False
        return Found(~missing, rows.compress(~missing), numbers[~missing])

    def between(self, first: int, end: int) -> Array:
        """The events with these numbers, which must be from `oldest` on."""
        pieces = (
            self._shelf.arrays[page.first][max(first - page.first, 0) : end - page.first]
            for page in self._state.whole
            if page.first < end and first < page.first + MOST_ROWS
        )
        return np.concatenate([np.empty(0, self.dtype), *pieces])

    def latest(self, count: int) -> Array:
        return self.between(max(self.added - count, self.oldest), self.added)

    def trim(self, allowed: int) -> None:
        """To so many bytes. What the join would no longer match goes too."""
        state, labels = self._state, self._labels
        expired = state.whole[-1].earliest - labels.horizon if state.whole else 0
        for page in [page for page in state.sifted if page.latest < expired]:
            self._remove(page)
            state.sifted.remove(page)
        while state.whole and state.whole[0].latest < expired:
            self._remove(state.whole.pop(0))
        room = allowed / self.row_bytes / (1 + _SIFTED_SHARE)  # for whole pages, in the end
        while len(state.whole) > 1:
            wanted = state.added - state.whole[1].first < labels.max_waiting
            if wanted and self.nbytes <= allowed:
                break
            self._drop(self._sift(state.whole.pop(0)) * wanted)
            while self._sifted_rows > _SIFTED_SHARE * min(room, labels.max_waiting):
                self._drop(len(self._remove(state.sifted.pop(0))) * (room < labels.max_waiting))

    @property
    def _sifted_rows(self) -> int:
        return sum(len(self._shelf.arrays[page.first]) for page in self._state.sifted)

    def _sift(self, page: _Page) -> int:
        """Returns how many rows that drops."""
        rows, sifted = self._remove(page), self._state.sifted
        wanted = rows["flagged"] | rows["audited"]
        order = np.argsort(-expanded(rows["emitted"]), kind="stable")
        wanted[order[: int(_SUSPECTS * len(rows))]] = True
        kept = rows.compress(wanted)
        if sifted and len(self._shelf.arrays[sifted[-1].first]) + len(kept) <= self._page_rows:
            last = sifted.pop()
            kept = np.concatenate([self._remove(last), kept])
            page = _Page(
                last.first, min(last.earliest, page.earliest), max(last.latest, page.latest)
            )
        sifted.append(page)
        self._shelf.put(page.first, kept)
        return int(np.count_nonzero(~wanted))

    def _remove(self, page: _Page) -> Array:
        self._indices.pop(page.first, None)
        return self._shelf.arrays.pop(page.first)

    def _drop(self, count: int) -> None:
        self._activity.count(DROPPED, count)
        if count and not self._state.full:
            self._state.full = True
            self._activity.say(
                f"feedback.max_megabytes holds the features of {self.added - self.oldest:,} "
                "events. Of older ones, only flags, audits and high scores can still teach"
            )


def capacity(stores: Sequence[Waiting], settings: Settings) -> tuple[int, int]:
    """The bytes that a partition's stores may come to take, and how many events they then hold
    whole, if the groups' events keep coming in the same proportions."""
    weights = [store.added + 1 for store in stores]
    row = float(np.average([store.row_bytes for store in stores], weights=weights))
    most = min((1 + _SIFTED_SHARE) * settings.labels.max_waiting * row, settings.feedback.max_bytes)
    return round(most), round(most / row / (1 + _SIFTED_SHARE))


def share_budget(stores: Sequence[Waiting], budget: int) -> None:
    """Among a partition's groups: each may take an equal share, or what the others leave."""
    free = budget - sum(store.nbytes for store in stores)
    for store in stores:
        store.trim(max(budget // len(stores), store.nbytes + free))
