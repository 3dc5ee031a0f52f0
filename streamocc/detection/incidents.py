"""Flags that belong together share an id: the hash of the id of the first of them."""

import numpy as np

from streamocc.arrays import Array, Bools, Hashes, Ints, compiled_lean

INCIDENT = np.dtype([("id", "<u8"), ("heat", "<f8"), ("open", "?")])

_HEAT_MEMORY = 16
_SUSTAINED = 0.3


@compiled_lean
def group(records: Array, slots: Ints, flagged: Bools, ids: Hashes) -> int:
    """Turns `ids`, one for each flag, into incident ids, and returns how many incidents began.

    An unflagged event ends its key's incident, unless many of that key's last events flagged.
    """
    flags = begun = 0
    for event, slot in enumerate(slots):
        record = records[slot]
        record["heat"] += (flagged[event] - record["heat"]) / _HEAT_MEMORY
        if flagged[event]:
            if not record["open"]:
                record["id"], record["open"] = ids[flags], True
                begun += 1
            ids[flags] = record["id"]
            flags += 1
        elif record["heat"] < _SUSTAINED:
            record["open"] = False
    return begun
