"""The events and labels that waited for each other in format 1."""

import re

from streamocc.arrays import Array
from streamocc.format1 import layouts
from streamocc.labels.ring import ROW, new_ring, save_ring
from streamocc.records import NO_TIME
from streamocc.state.conversion import converted
from streamocc.state.packing import Parts, pack, unpack

_ROWS = re.compile(r"join/\w+/rows/\d+")


def upgrade_join(saved: Parts, chance: float) -> Parts:
    """Its events have no key, own time or incident, so only a label with their id finds them.

    Each had the same `chance` of an audit.
    """
    no_flags = {name: bytes(page) for name, page in save_ring(new_ring(1), "join/flags").items()}
    return no_flags | {
        n: _upgrade(page, chance) if _ROWS.fullmatch(n) else page for n, page in saved.items()
    }


def _upgrade(page: bytes, chance: float) -> bytes:
    rows = converted(unpack(page, Array).view(layouts.WAITING), ROW)
    rows["own_time"], rows["chance"] = NO_TIME, chance
    return pack(rows)
