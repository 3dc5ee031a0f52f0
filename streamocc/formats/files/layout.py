"""Where a CSV file's table begins and what its columns are called, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamocc.config.files import FileSettings
from streamocc.formats.files.batch import UnreadableError, quoted
from streamocc.formats.files.spelling import looks_numeric, words_in

ROW_NAMES = "row_id"  # for the unnamed first column that R and pandas write

_TOP = 30  # the rows in which a header is looked for
_DATE = re.compile(r"\d+[-/.:]\d+.*|\d+[ -]\w{3,9}[ -]\d+.*")
_SAY_WHERE = "set files.skip_lines to the number of lines above the header"

Row = Sequence[str]


class Layout(NamedTuple):
    names: list[str]
    first_row: int  # of the data
    headed: bool


def find_separator(lines: Sequence[str]) -> str:
    """The mark that is on the most lines. A comma gives way, as it may be a decimal mark."""
    found = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    best = max(found, key=found.__getitem__)
    if 2 * found[best] > len(lines):
        return best
    if 2 * sum(bool(re.search(r"\d +-?\d+(\.\d+)?( |$)", line)) for line in lines) > len(lines):
        raise UnreadableError("if spaces separate its columns, set files.separator=space")
    return ","


def find_layout(rows: Sequence[Row], settings: FileSettings) -> Layout:
    """Each of the rows has a value, and all are padded to the same length."""
    top = _header_row(rows, settings)
    body = rows if top is None else rows[top + 1 :]
    lengths = Counter(map(_length, body))
    if top is None:
        names = [""] * max(lengths, default=0)
    else:
        names = list(rows[top][: _length(rows[top])])
        indexed = len({row[0] for row in body}) == len(body)
        if indexed and set(lengths) == {len(names) + 1} and names[0] and len(names) > 1:
            names.insert(0, "")
        if indexed and not names[0]:
            names[0] = ROW_NAMES
    names[: len(settings.columns)] = settings.columns
    named, seen = [], Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        own = name if seen[name] == 1 else f"{name}_{seen[name]}"
        named.append(own if name else f"column{place}")
    return Layout(named, 0 if top is None else top + 1, top is not None)


def _header_row(rows: Sequence[Row], settings: FileSettings) -> int | None:
    """Above the data may come a title and the like. The header is the fullest of those rows."""
    if settings.header is not None:
        return 0 if settings.header else None
    lower = rows[min(len(rows) // 2, _TOP) :][:100]
    typed = [n for n, cells in enumerate(zip(*lower, strict=True)) if _mostly_figures(cells)]
    counting = [str(number) for number in range(max(_length(rows[0]), 3))]
    if not typed or list(rows[0][: len(counting)]) == counting:
        return 0
    headings: list[int] = []
    width = max(map(_filled, lower))
    for place, row in enumerate(rows[:_TOP]):
        cells = [row[column] for column in typed]
        figures = sum(map(_is_figure, cells))
        words = len(words_in([cell for cell in cells if not _is_figure(cell)], settings))
        if figures and figures >= words and 2 * _filled(row) > width:
            if words and not headings:
                raise UnreadableError(
                    f"its first row, {_shown(row)}, mixes words and numbers: set files.header to "
                    f"true or false, or {_SAY_WHERE}"
                )
            break
        if words:
            headings.append(place)
    if not headings:
        return None
    top = max(headings, key=lambda place: _filled(rows[place]))
    if top != headings[-1]:
        raise UnreadableError(
            f"both {_shown(rows[top])} and {_shown(rows[headings[-1]])} look like headers: delete "
            f"a row of units, or {_SAY_WHERE}"
        )
    return top


def _is_figure(cell: str) -> bool:
    return looks_numeric(cell) or _DATE.fullmatch(cell) is not None


def _mostly_figures(cells: Sequence[str]) -> bool:
    return 2 * sum(map(_is_figure, cells)) > _filled(cells)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _length(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def _shown(row: Row) -> str:
    return quoted(", ".join(row[: _length(row)]))
