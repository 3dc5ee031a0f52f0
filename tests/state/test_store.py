"""Declared state comes back as it was saved, whatever was written and however it is declared."""

from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamocc.errors import DamagedStateError, NewerStateError
from streamocc.state import paging
from streamocc.state.paging import DIRTY
from streamocc.state.store import Store
from tests.driver import changed_parts

FIELDS = {"a": ("<i8",), "b": ("<f4", 3), "c": ("?",), "d": ([("e", "<u8"), ("f", "<f8")],)}
SLOTS, ROWS = 6, 5

writes = st.tuples(
    st.sampled_from(["key", "row", "fit", "table", "note", "clear", "save", "save", "reload"]),
    st.integers(0, SLOTS - 1),
    st.integers(0, ROWS - 1),
    st.integers(1, 100),
)
scripts = st.lists(writes, max_size=40)
field_names = st.lists(st.sampled_from(list(FIELDS)), min_size=1, unique=True)


@pytest.fixture(autouse=True, scope="module")
def _small_pages():
    with patch.object(paging, "_PAGE_BYTES", 100):
        yield


class Note(msgspec.Struct):
    number: int = 0


class Shelf:
    """A stage with one declaration of each kind, and the parts that it has saved."""

    def __init__(
        self, saved=None, fields=tuple(FIELDS), width=2, slots=SLOTS, rows=ROWS, version=1
    ):
        self.saved, self.store = saved, Store("test", saved, slots)
        self._declared = fields, width, slots, rows, version
        own, record = self.store.stage("own", version), [(name, *FIELDS[name]) for name in fields]
        self.keys = own.per_key("keys", record, width)
        self.rows = own.per_row("rows", np.float32, rows, width, padding=np.nan)
        self.fits, self.table = own.per_fit("fits", float, width), own.table("table", int, ROWS)
        self.note = own.record("note", Note())
        self.store.loaded()

    def save(self):
        changes = changed_parts(self.store.save())
        self.saved = {n: self.saved[n] if part is None else part for n, part in changes.items()}
        return changes

    def reloaded(self):
        self.save()
        return Shelf(self.saved, *self._declared)

    def contents(self):
        arrays = self.keys, self.rows.values, self.fits.values, self.table.values
        return [array.tobytes() for array in arrays], self.note

    def after(self, script):
        shelf = self
        for action, slot, row, value in script:
            shelf = shelf.reloaded() if action == "reload" else shelf
            shelf.do(action, slot % shelf.store.slots, row, value)
        return shelf

    def do(self, action, slot, row, value):
        places = {
            "row": (self.rows, (slot, row % self.rows.flags.shape[1])),
            "fit": (self.fits, slot),
            "table": (self.table, row),
        }
        if action in places:
            (values, flags), place = places[action]
            values[place], flags[place] = value, DIRTY
        elif action == "key":
            self.store.touch(np.array([slot]))
            self.keys[slot] = value
        elif action == "note":
            self.note.number = value
        elif action == "clear":
            self.store.clear(np.array([slot]))
        elif action == "save":
            self.save()


def filled(script):
    shelf = Shelf().after(script)
    shelf.save()
    return shelf


@given(scripts)
def test_it_comes_back_as_it_was_however_often_it_was_saved(script):
    unsaved = Shelf().after(step for step in script if step[0] not in ("save", "reload"))
    assert Shelf().after(script).reloaded().contents() == unsaved.contents()


@given(scripts, st.booleans(), st.integers(0, SLOTS - 1), st.integers(0, ROWS - 1))
def test_a_save_writes_only_the_page_that_changed(script, reload, slot, row):
    shelf = filled(script).reloaded() if reload else filled(script)

    def pages_written():
        names = (name.split("/") for name, part in shelf.save().items() if part is not None)
        return {tuple(name[2:4]) for name in names if len(name) > 3}

    assert pages_written() == set()
    shelf.do("row", slot, row, 101)
    assert [name for name, _ in pages_written()] == ["rows"]


@given(scripts, field_names, field_names, scripts)
def test_fields_are_matched_by_name(script, before, after, more):
    old = Shelf(None, before).after(script)
    old.save()
    new = Shelf(old.saved, after)
    for name in after:
        expected = old.keys[name] if name in before else np.zeros_like(new.keys[name])
        np.testing.assert_array_equal(new.keys[name], expected)
    new = new.after(more)
    assert new.reloaded().contents() == new.contents()


@given(scripts, field_names)
def test_a_field_that_was_dropped_stays_dropped(script, fewer):
    narrow = Shelf(filled(script).saved, fewer)
    narrow.save()
    again = Shelf(narrow.saved)
    assert not any(any(again.keys[name].tobytes()) for name in FIELDS if name not in fewer)


@given(scripts, st.integers(1, 4), st.integers(1, 9), st.integers(1, 8), scripts)
def test_axes_may_grow_and_shrink(script, width, slots, rows, more):
    old = filled(script)
    new = Shelf(old.saved, width=width, slots=slots, rows=rows)
    common = slice(min(slots, SLOTS)), slice(min(rows, ROWS)), slice(min(width, 2))
    np.testing.assert_array_equal(new.rows.values[common], old.rows.values[common])
    np.testing.assert_array_equal(new.keys[common[::2]], old.keys[common[::2]])
    assert np.isnan(new.rows.values[new.rows.values[..., 0] > 0][:, 2:]).all()
    assert not new.rows.values[SLOTS:].any()
    assert not any(new.keys[:, 2:].tobytes())
    new = new.after(more)
    assert new.reloaded().contents() == new.contents()


@given(scripts, st.integers(1, SLOTS - 1))
def test_slots_that_were_dropped_stay_dropped(script, slots):
    fewer = Shelf(filled(script).saved, slots=slots)
    fewer.save()
    again = Shelf(fewer.saved)
    assert not again.rows.values[slots:].any()
    assert not any(again.keys[slots:].tobytes())


def test_a_value_that_gains_or_loses_an_axis_starts_empty():
    saved = None
    for shape in (), (2,), ():
        store = Store("test", saved, 3)
        values = store.stage("own", 1).per_key("values", float, *shape)
        assert not values.any()
        store.touch(np.arange(3))
        values[:] = 7
        saved = changed_parts(store.save())


@given(scripts, st.booleans())
def test_a_newer_version_of_a_stage_is_refused_whatever_it_declares(script, renamed):
    newer = Shelf(version=2).after(script)
    newer.save()
    with pytest.raises(NewerStateError, match="version 2"):
        Store("test", newer.saved).stage("own", 1).record("other" if renamed else "note", Note())


@given(scripts, st.data())
def test_a_part_that_is_missing_or_cut_short_is_damage(script, data):
    saved = dict(filled(script).saved)
    name = data.draw(st.sampled_from(sorted(saved)))
    if data.draw(st.booleans()):
        del saved[name]
    else:
        saved[name] = saved[name][: data.draw(st.integers(0, len(saved[name]) - 1))]
    with pytest.raises(DamagedStateError):
        Shelf(saved)
