"""CSV and its kin. DuckDB splits the rows and reads the numbers, and what it returns is checked."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pandas as pd

from streamocc.arrays import Ints
from streamocc.config.detection import MAX_FIELDS
from streamocc.config.files import FileSettings
from streamocc.formats.files.batch import Batch, UnreadableError, quoted
from streamocc.formats.files.cells import TextCells, choose_cells
from streamocc.formats.files.layout import find_layout, find_separator
from streamocc.formats.files.queries import connect, frames, literal, piped

log = logging.getLogger(__name__)

_BLOCK = 1 << 20  # also the longest line
_SAMPLE_LINES = 1000
_END = "\x04"
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)


class Delimited:
    """`verbatim` tells the columns, by name, that are no measurements and so stay as written."""

    def __init__(
        self, text: TextIO, settings: FileSettings, verbatim: Callable[[str], bool]
    ) -> None:
        self._text, self._settings, self._verbatim = text, settings, verbatim
        self._head = text.read(_BLOCK) + text.readline(_BLOCK)
        self._top = "\n".join(self._head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]) + "\n"
        if self._top.count("\0") > self._top.count("\n"):
            raise UnreadableError("it isn't UTF-8 text: if it is UTF-16, set files.encoding")
        quote = re.escape(settings.quote)
        bare = re.sub(f"{quote}[^{quote}]*{quote}", "x", self._top) if quote else self._top
        lines = list(filter(str.strip, bare.split("\n")))
        self._separator = settings.separator or find_separator(lines)
        most = max((line.count(self._separator) + 1 for line in lines), default=0)
        self._width = max(most, len(settings.columns)) + 1  # a spare, to show up a long row
        if most > MAX_FIELDS:
            raise UnreadableError(f"it has more than {MAX_FIELDS} columns")
        self._warned_short = False

    def batches(self) -> Iterator[Batch]:
        rows = self._sample()
        if not rows:
            return
        names, first_row, headed = find_layout(rows, self._settings)
        if first_row > 1:
            log.info("rows above the header, which are skipped: %d", first_row - 1)
        if not headed and not self._settings.columns:
            log.info("no header, so columns are column0 and so on: files.columns names them")
        cells = choose_cells(
            names, rows[first_row:], self._separator, self._settings, self._verbatim
        )
        last = None
        for numbers, frame in self._frames(cells, first_row):
            last = self._batch(frame, numbers, cells)
            yield last
        if last:
            _refuse_totals(last)

    def _frames(
        self, cells: Sequence[TextCells], first_row: int
    ) -> Iterator[tuple[Ints, pd.DataFrame]]:
        """A quote that never closes swallows the rest in silence, and then `_END` is missing."""
        spare = ", ".join(f"c{place}" for place in range(len(cells), self._width))
        selected = [
            f"c0 = '{_END}' AS ended",
            f"c{len(cells) - 1} IS NULL AS short",
            f"trim(concat({spare})) != '' AS long",
            *(part for column in cells for part in column.sql()),
        ]
        blocks = chain([self._head], iter(partial(self._text.read, _BLOCK), ""), [f"\n{_END}\n"])
        rows, ended = 0, False
        with piped(blocks) as path, connect() as database:
            query = f"SELECT {', '.join(selected)} {self._rows(path)} OFFSET {first_row}"
            for frame in frames(database.execute(query)):
                ended = bool(frame["ended"].to_numpy(bool, na_value=False)[-1])
                if count := len(frame) - ended:
                    yield rows + 1 + np.arange(count), frame.iloc[:count]
                rows += count
        if not ended:
            raise UnreadableError(f"a quote near row {rows} is never closed (files.quote)")

    def _sample(self) -> list[Sequence[str]]:
        with piped([self._top]) as path, connect() as database:
            rows = database.execute(self._rows(path, ", ignore_errors = true")).fetchall()
        return [[(cell or "").strip() for cell in row] for row in rows]

    def _rows(self, path: str, options: str = "") -> str:
        """SQL for the rows that aren't empty. Only a cell that a short row lacks is null."""
        columns = [f"c{place}" for place in range(self._width)]
        quote = literal(self._settings.quote)
        return f"""
            FROM read_csv(
                '{path}', columns = {dict.fromkeys(columns, "VARCHAR")}, auto_detect = false,
                header = false, delim = {literal(self._separator)}, quote = {quote},
                escape = {quote}, nullstr = chr(1), null_padding = true, parallel = false,
                max_line_size = {_BLOCK}, buffer_size = {4 * _BLOCK} {options}
            )
            WHERE CASE WHEN c0 >= '!' THEN true ELSE trim(concat({", ".join(columns)})) != '' END
        """

    def _batch(
        self,
        frame: pd.DataFrame,
        numbers: Ints,
        cells: Sequence[TextCells],
    ) -> Batch:
        if frame["long"].any():
            raise UnreadableError(
                f"row {numbers[frame['long'].argmax()]} has more than the {len(cells)} fields of "
                f"the header, with {self._separator!r} between them: put quotes around a value "
                "that holds one, or set files.separator, files.skip_lines or files.columns"
            )
        if frame["short"].any() and not self._warned_short:
            self._warned_short = True
            row = numbers[frame["short"].argmax()]
            log.warning("row %d has fewer fields than the header: the rest count as missing", row)
        return Batch(numbers, {column.name: column.read(frame, numbers) for column in cells})


def _refuse_totals(batch: Batch) -> None:
    for column in batch.columns.values():
        value: Any = column[-1]
        if _TOTAL.fullmatch(str(value)) and list(column).count(value) == 1:
            raise UnreadableError(f"its last row, {quoted(value)}, is no event: delete it")
