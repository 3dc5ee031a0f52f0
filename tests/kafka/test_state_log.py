import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamocc.errors import NewerStateError
from streamocc.kafka.state_log import Snapshot, StateLog
from streamocc.kafka.topics import MAX_RECORD_BYTES, topic_problem
from streamocc.state.packing import Draft


class Compacted(dict):
    def write(self, written, limit=None):
        """Returns the bytes."""
        stages = [*written.parts, *written.stages] if isinstance(written, Snapshot) else [written]
        records = [record for stage in stages for record in stage.items()][:limit]
        for key, value in records:
            if value is None:
                self.pop(key, None)
            else:
                self[key] = value
        return sum(len(value or b"") for _, value in records)

    def owner(self, fenced=True):
        log = StateLog(fenced=fenced)
        return log, log.load(self)

    def held(self):
        saved = self.owner()[1]
        return dict(saved.parts), [*saved.entries.values(), *saved.notes], saved.damage


def unchanged(blob):
    return Draft(lambda: blob, changed=False)


def test_a_snapshot_writes_what_changed_and_deletes_what_it_replaces():
    topic, big = Compacted(), os.urandom(2_000_000)
    log, saved = topic.owner()
    assert saved is None
    topic.write(log.snapshot({"big": big, "small": b"1", "gone": b""}))
    assert max(map(len, topic.values())) < MAX_RECORD_BYTES
    for _ in range(3):
        log, _ = topic.owner()
        assert topic.write(log.snapshot({"big": unchanged(big), "small": b"2"})) < 500
        topic.write(log.journal(b"entry"))
        topic.write(log.note(b"note"))
        assert len(topic) == 3 + 1 + 1 + 1 + 1
    assert topic.held() == ({"big": big, "small": b"2"}, [b"entry", b"note"], [])


def test_a_part_is_packed_only_when_it_is_to_be_sent():
    packed = []
    changes = {name: Draft(lambda: packed.append(1) or b"part", changed=True) for name in "abc"}
    next(StateLog(fenced=True).snapshot(changes).parts)
    assert len(packed) == 1


@given(st.lists(st.booleans(), max_size=20))
def test_an_entry_takes_the_place_of_the_notes_before_it(kinds):
    topic, entries, notes = Compacted(), [], []
    log, _ = topic.owner()
    topic.write(log.snapshot({}))
    for number, is_note in enumerate(kinds):
        blob = b"much alike, but for %d" % number
        topic.write(log.note(blob) if is_note else log.journal(blob))
        entries, notes = (entries, [*notes, blob]) if is_note else ([*entries, blob], [])
        assert topic.held() == ({}, entries + notes, [])


def test_notes_outlast_an_entry_that_is_cut_short_and_the_loss_of_the_manifest():
    topic = Compacted()
    log, _ = topic.owner(fenced=False)
    topic.write(log.snapshot({"a": b"part"}))
    topic.write(log.note(b"note"))
    lacking = Compacted({key: value for key, value in topic.items() if "manifest" not in key})
    topic.write(log.journal(os.urandom(1_000_000)), limit=1)
    for _, journal, damage in topic.held(), lacking.held():
        assert journal == [b"note"] and damage


@given(st.lists(st.tuples(st.sets(st.sampled_from("abc")), st.integers(0, 9)), max_size=6))
def test_a_crash_in_a_snapshot_leaves_the_old_state_or_the_new(rounds):
    topic = Compacted()
    topic.write(topic.owner()[0].snapshot(dict.fromkeys("abc", b"first")))
    for number, (changed, limit) in enumerate(rounds):
        log, old = topic.owner(fenced=False)[0], topic.held()[0]
        changes = {n: b"%d" % number if n in changed else unchanged(old[n]) for n in "abc"}
        topic.write(log.snapshot(changes), limit)
        new = {name: bytes(part) for name, part in changes.items()}
        assert topic.held() in [(old, [], []), (new, [], [])]


def test_without_fencing_a_replaced_owner_cannot_harm_its_successor():
    topic = Compacted()
    zombie, _ = topic.owner(fenced=False)
    topic.write(zombie.snapshot({"a": b"shared"}))
    successor, _ = topic.owner(fenced=False)
    topic.write(successor.snapshot({"a": unchanged(b"shared")}))
    topic.write(successor.note(b"new"))
    topic.write(zombie.note(b"stale"))
    topic.write(zombie.journal(b"stale"))
    topic.write(zombie.snapshot({"a": b"stale"}))
    assert topic.held() == ({"a": b"shared"}, [b"new"], [])


def test_an_owner_that_froze_before_its_first_snapshot_never_outranks_its_successor():
    topic = Compacted()
    zombie, successor = (topic.owner(fenced=False)[0] for _ in range(2))
    topic.write(successor.snapshot({"a": b"new"}))
    topic.write(zombie.snapshot({"a": b"stale"}))
    assert topic.owner()[1].parts == {"a": b"new"}


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_any_changed_byte_is_noticed(position, flip):
    topic = Compacted()
    log, _ = topic.owner()
    topic.write(log.snapshot({"a": b"some state"}))
    topic.write({**log.journal(b"an entry"), **log.note(b"a note")})
    key = sorted(topic)[position % 4]
    value = bytearray(topic[key])
    value[position % len(value)] ^= flip
    topic[key] = bytes(value)
    try:
        assert topic.owner()[1].damage
    except NewerStateError:
        assert position % len(value) in (4, 5)


@pytest.mark.parametrize(
    ("config", "state", "remedy"),
    [
        ({"cleanup.policy": "compact,delete"}, True, "set cleanup.policy=compact"),
        ({"cleanup.policy": "compact"}, False, "set cleanup.policy=delete"),
        ({"cleanup.policy": "delete", "max.message.bytes": "10000"}, False, "max.message.bytes"),
    ],
)
def test_an_unsafe_topic_is_named_with_its_remedy(config, state, remedy):
    assert remedy in topic_problem(config, "t", state=state)
