"""Where a task stands in its topics."""

import msgspec

from streamocc.feed.merge import Cursor

PLACE = "place"  # the part of a snapshot that holds it


class Place(msgspec.Struct, frozen=True):
    """Where a task stands. It outranks the group's committed offsets."""

    group: str
    events_topic: str
    events_id: str | None
    labels_topic: str | None
    cursor: Cursor
    clock_set_at: int  # the wall time at which the cursor's clock last moved
    in_changes: bool = False  # the last message was a database's change
    replaced_from: str | None = None  # where its models came from, until a worker has taken them

    def past_damage(self, committed: int | None) -> "Place":
        """What was lost of the journal had its results already, and they mustn't be repeated."""
        events = max(self.cursor.events, committed or 0)
        cursor = msgspec.structs.replace(self.cursor, events=events)
        return msgspec.structs.replace(self, cursor=cursor)

    def stream_time(self, now: int) -> int:
        """Record time, which runs on with the wall clock while the topics are silent."""
        return self.cursor.clock + max(now - self.clock_set_at, 0)
