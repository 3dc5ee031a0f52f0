"""What a partition has taken in and said since its last snapshot, commit by commit."""

from collections.abc import Iterator

import msgspec

from streamocc.errors import DamagedStateError, UserError
from streamocc.format1.importer import is_format_1
from streamocc.format1.journal import upgrade_entry
from streamocc.kafka.state_log import Records, Saved, StateLog
from streamocc.records import Step
from streamocc.state.packing import pack, part, unpack
from streamocc.worker.gathering import gathered
from streamocc.worker.place import PLACE, Place

_FEW_EVENTS = 64
_MOST_NOTES, _MOST_NOTED_BYTES = 64, 128 * 1024
_STEP_BYTES = 16_000  # a step costs a restore as much as so many bytes do


class Entry(msgspec.Struct, frozen=True):
    """The steps of one commit or of several, and where they led."""

    place: Place
    steps: list[Step]


class Journal:
    """A commit of a few events is a note, and now and then one entry takes the notes' place.

    So at any rate, an event costs little to store and little to restore.
    """

    def __init__(self, log: StateLog, even_chance: float, partition: int) -> None:
        self._log, self._even_chance = log, even_chance
        self._room = _MOST_NOTES - partition % _MOST_NOTES  # so partitions gather in turn
        self._notes: list[bytes] = []
        self._entries_work = 0

    @property
    def work(self) -> int:
        """What following it would cost, in bytes. It is 0 only if it is empty."""
        return self._entries_work + sum(map(len, self._notes))

    def add(self, place: Place, steps: list[Step]) -> Records:
        steps = [msgspec.structs.replace(step, events=step.events.compact()) for step in steps]
        few = sum(len(step.events) + len(step.raw or ()) for step in steps) < _FEW_EVENTS
        if few and len(self._notes) < self._room:
            note = pack(Entry(place, steps))
            if len(note) + sum(map(len, self._notes)) <= _MOST_NOTED_BYTES:
                self._notes.append(note)
                return self._log.note(note)
        if self._notes:
            noted = [step for note in self._notes for step in unpack(note, Entry).steps]
            steps = gathered(noted + steps, self._even_chance)
            self._notes, self._room = [], _MOST_NOTES
        entry = pack(Entry(place, steps))
        self._entries_work += len(entry) + _STEP_BYTES * len(steps)
        return self._log.journal(entry)

    def clear(self) -> None:
        """A snapshot has taken its place."""
        self._notes, self._entries_work = [], 0


class Steps:
    """Those since the snapshot, to be read once. Only then is `place` the last that is whole.

    It adds to `saved.damage`, and spends the entries as it goes.
    """

    def __init__(self, saved: Saved, topic: str, group: str) -> None:
        self._saved, self._topic, self._group = saved, topic, group
        self._released = is_format_1(saved.parts)
        self.place: Place | None = None
        try:
            self._reach(part(saved.parts, PLACE, Place))
        except DamagedStateError as error:
            saved.damage.append(error)

    def __iter__(self) -> Iterator[Step]:
        entries = self._saved.entries
        for source in *entries, *self._saved.notes:
            try:
                packed = entries.take(source) if isinstance(source, str) else source
                entry = unpack(upgrade_entry(packed) if self._released else packed, Entry)
            except DamagedStateError as error:
                self._saved.damage.append(error)
            else:
                self._reach(entry.place)
                yield from entry.steps

    def _reach(self, place: Place) -> None:
        if place.group != self._group:
            raise UserError(
                f"topic {self._topic} holds the state of group {place.group}: "
                "give each group its own topics.state"
            )
        self.place = place
