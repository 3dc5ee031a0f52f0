"""How much state is written, and how long a journal may grow."""

import pytest

from streamocc.worker.snapshots import Snapshots


def written(entry_bytes, snapshot_bytes, commits, interval=None):
    """Ten commits a second, each of twice as much input as its entry holds.

    Returns the number of snapshots, and the longest journal.
    """
    snapshots, taken, entries, longest = Snapshots(interval), 0, 0, 0
    for now in range(0, 100 * commits, 100):
        if due := snapshots.due(now, entries * (entry_bytes + 16_000)):
            snapshots.begin(now)
        entries = 0 if due else entries + 1
        snapshots.read(2 * entry_bytes)
        snapshots.stored(snapshot_bytes if due else entry_bytes, snapshot=due)
        taken, longest = taken + due, max(longest, entries)
    return taken, longest


@pytest.mark.parametrize("entry_bytes", [2000, 50_000, 2_000_000])
def test_writes_stay_within_twice_the_input(entry_bytes):
    taken, _ = written(entry_bytes, 10_500_000, 50_000)
    assert taken > 1
    assert (taken - 1) * 10_500_000 + entry_bytes * 50_000 <= 2 * (2 * entry_bytes * 50_000)


def test_a_journal_stays_short_if_snapshots_are_cheap_and_bounded_if_they_are_not():
    assert written(1000, 100_000, 30_000)[1] <= 2000
    assert 2000 < written(1000, 50_000_000, 30_000)[1] <= 10_000


def test_an_interval_that_is_set_is_kept():
    assert written(1000, 50_000_000, 3000, interval=60_000) == (5, 599)
