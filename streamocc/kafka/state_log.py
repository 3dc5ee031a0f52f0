"""One partition of the state topic: snapshots of named parts, and a journal after the last.

Keys are `<generation>/part/<name>`, `<generation>/manifest` and `<generation>/journal/<index>`.
A snapshot opens a generation and writes only the parts that changed; its manifest says which
generation holds each part. The manifest with the highest generation is the state.
Before the first, `start/<time>` may say where the partition is to begin.

Notes, `~<tag><number>`, are the end of the journal until its next entry takes their place. Then
their keys are used again, so they need no tombstones until the next snapshot.
"""

import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import crc32c

from streamocc.errors import DamagedStateError
from streamocc.kafka.blobs import Blobs, Values, from_chunks, name_of, to_chunks
from streamocc.state.notes import Notes, run_of
from streamocc.state.packing import Changes, is_changed, pack, unpack

Records = Mapping[str, bytes | None]
"""Values by key; None is a tombstone."""

_KEY = re.compile(r"(\d{10})\.\w+\.\d{10}/(manifest|journal/\d+|part/.+)#\d+")
_NOTE = re.compile(r"(~[0-9a-f]{8})(\d+)")
_START = "start/"


class Saved(NamedTuple):
    """Whatever of the state is whole."""

    parts: Blobs
    entries: Blobs  # of the journal, in order
    notes: list[bytes]  # which follow them
    damage: list[DamagedStateError]
    size: int = 0  # in bytes, of the parts and entries as stored

    @classmethod
    def none(cls) -> "Saved":
        return cls(Blobs(), Blobs(), [], [])


class Snapshot(NamedTuple):
    """Each stage must be stored before the next, or with it, and the parts before them all."""

    parts: Iterator[Records]  # each is packed when it is asked for
    stages: list[Records]


def start_record(blob: bytes) -> tuple[str, bytes]:
    """Its key and value. The first snapshot deletes it."""
    (record,) = to_chunks(f"{_START}{time.time_ns():x}", blob).items()
    return record


class StateLog:
    """Turns state into records. The first thing that an owner writes must be a snapshot.

    `fenced` says that transactions keep a replaced owner from writing. Without them, one could
    still delete its own records, so a new owner's first snapshot relies on none of those.
    """

    def __init__(self, *, fenced: bool) -> None:
        self.start: bytes | None = None  # of the first `start_record`, if there is no state
        self._fenced = fenced
        self._owner = self._name_owner(after=0)
        self._snapshots = 0
        self._last_key: str | None = None
        self._manifest: dict[str, str] = {}
        self._live: set[str] = set()
        self._notes = Notes(0)  # its run is the index of the next entry

    def load(self, records: Values) -> Saved | None:
        """From the partition's live records. None if they hold no state."""
        matches = list(filter(None, map(_KEY.fullmatch, records)))
        notes = list(filter(None, map(_NOTE.fullmatch, records)))
        starts = [key for key in records if key.startswith(_START)]
        self._live = {*starts, *(match[0] for match in matches + notes)}
        self._owner = self._name_owner(max((int(match[1]) for match in matches), default=0))
        for key in self._live:
            if key.endswith("/manifest#0"):  # a newer format may order its generations otherwise
                with suppress(DamagedStateError):
                    from_chunks(name_of(key), records)
        # Parts with no manifest and no journal are a snapshot that a crash cut short.
        tags, kinds = {note[1] for note in notes}, ((m[0].partition("/")[0], m[2]) for m in matches)
        generations = [g for g, kind in kinds if not kind.startswith("part/") or _tag(g) in tags]
        if not generations:
            self.start = from_chunks(name_of(starts[0]), records) if starts else None
            return None
        saved = Saved.none()
        manifest = _read_parts(max(generations), records, saved)
        _read_journal(max(generations), records, saved)
        self._manifest = manifest if self._fenced else {}
        return saved._replace(size=saved.parts.nbytes + saved.entries.nbytes)

    def journal(self, entry: bytes) -> Records:
        """It takes the place of the notes since the last, so it must hold what they do."""
        index, self._notes = self._notes.run, Notes(self._notes.run + 1)
        return self._written(to_chunks(f"{self._generation}/journal/{index}", entry))

    def note(self, blob: bytes) -> Records:
        """It has to fit in one record."""
        key = f"{_tag(self._generation)}{self._notes.count}"
        return self._written({key: self._notes.write(blob)})

    def snapshot(self, changes: Changes) -> Snapshot:
        """All of its parts must be taken before the next call."""
        self._snapshots, self._notes = self._snapshots + 1, Notes(0)
        generation, before = self._generation, self._manifest
        self._manifest = manifest = {
            name: generation if is_changed(part) else before.get(name, generation)
            for name, part in changes.items()
        }
        homes = {f"{home}/part/{name}" for name, home in manifest.items()}
        stale = sorted(key for key in self._live if name_of(key) not in homes)
        self._live.difference_update(stale)
        index = self._written(to_chunks(f"{generation}/manifest", pack(manifest)))
        self._last_key = stale[-1] if stale else self._last_key

        def parts() -> Iterator[Records]:
            for name in (name for name, home in manifest.items() if home == generation):
                chunks = to_chunks(f"{generation}/part/{name}", bytes(changes[name]))
                self._live.update(chunks)
                yield chunks

        return Snapshot(parts(), [index, dict.fromkeys(stale)])

    def wrote_last(self, records: Values, key: str | None) -> bool:
        """From the live records of the partition's end, and its last key.

        Another owner's snapshot can end with the tombstone of the very key that this wrote last.
        """
        return bool(key) and key == self._last_key and (key in records) == (key in self._live)

    def _written(self, records: Records) -> Records:
        self._live.update(records)
        *_, self._last_key = records
        return records

    @property
    def _generation(self) -> str:
        return f"{self._owner}.{self._snapshots:010}"

    @staticmethod
    def _name_owner(after: int) -> str:
        """Later owners sort later: by the count, or by the clock if the last one never wrote."""
        return f"{after + 1:010}.{time.time_ns() // 1000:014x}{secrets.token_hex(2)}"


def _tag(generation: str) -> str:
    """A generation's name is longer than many a note."""
    return f"~{crc32c.crc32c(generation.encode()):08x}"


def _read_parts(generation: str, records: Values, saved: Saved) -> dict[str, str]:
    """Returns the manifest, less the parts that are damaged."""
    manifest = {}
    try:
        manifest = unpack(from_chunks(f"{generation}/manifest", records), dict[str, str])
    except DamagedStateError as error:
        saved.damage.append(error)
    for name, home in manifest.items():
        try:
            saved.parts.add(name, f"{home}/part/{name}", records)
        except DamagedStateError as error:
            saved.damage.append(error)
    return {name: home for name, home in manifest.items() if name in saved.parts}


def _read_journal(generation: str, records: Values, saved: Saved) -> None:
    prefix, tag, runs = f"{generation}/journal/", _tag(generation), {}
    for key in (key for key in records if key.startswith(tag) and _NOTE.fullmatch(key)):
        try:
            runs[key] = run_of(key, records[key])
        except DamagedStateError as error:
            saved.damage.append(error)
    ends = [int(name_of(key).removeprefix(prefix)) + 1 for key in records if key.startswith(prefix)]
    count = max([0, *ends, *runs.values()])
    for name in (f"{prefix}{index}" for index in range(count)):
        try:
            saved.entries.add(name, name, records)
        except DamagedStateError as error:
            saved.damage.append(error)
    # If a crash has cut the last entry short, the notes that it was to replace still stand.
    torn = f"{prefix}{count - 1}" not in saved.entries and count not in runs.values()
    notes = Notes(count - torn)
    try:
        for key in (f"{tag}{number}" for number in range(list(runs.values()).count(notes.run))):
            if runs.get(key) != notes.run:
                raise DamagedStateError(f"{key} is missing")
            saved.notes.append(notes.read(key, records[key]))
    except DamagedStateError as error:
        saved.damage.append(error)
