"""CSV and its kin, to batches. What DuckDB returns is checked before it is believed."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import TextIO

import numpy as np

from streamocc.config.files import FileSettings
from streamocc.formats.files.batch import Batch, UnreadableError, quoted
from streamocc.formats.files.cells import choose_cells
from streamocc.formats.files.dialect import Dialect
from streamocc.formats.files.layout import find_layout

log = logging.getLogger(__name__)

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)


def read_delimited(
    text: TextIO, settings: FileSettings, verbatim: Callable[[str], bool]
) -> Iterator[Batch]:
    """`verbatim` tells the columns, by name, that are no measurements and so stay as written."""
    dialect = Dialect(text, settings)
    rows = dialect.sample()
    if not rows:
        return
    names, first_row, headed = find_layout(rows, settings)
    if first_row > 1:
        log.info("rows above the header, which are skipped: %d", first_row - 1)
    if not headed and not settings.columns:
        log.info("no header, so the columns are column0 and so on: files.columns names them")
    cells = choose_cells(names, rows[first_row:], dialect.separator, settings, verbatim)
    spare = ", ".join(f"c{place}" for place in range(len(names), dialect.width))
    checks = {"short": f"c{len(names) - 1} IS NULL", "long": f"trim(concat({spare})) != ''"}
    checks |= {name: sql for column in cells for name, sql in column.checks().items()}
    values = {column.alias: column.value() for column in cells}

    batch, warned = Batch(np.zeros(1, np.int64), {}), False
    for frame in dialect.select(values, checks, first_row):
        numbers = batch.numbers[-1] + 1 + np.arange(len(frame))
        if frame["long"].any():
            raise UnreadableError(
                f"row {numbers[frame['long'].argmax()]} has more than the {len(names)} fields of "
                f"the header, with {dialect.separator!r} between them: put quotes around a value "
                "that holds one, or set files.separator, files.skip_lines or files.columns"
            )
        if not warned and (warned := bool(frame["short"].any())):
            row = numbers[frame["short"].argmax()]
            log.warning("row %d has fewer fields than the header: the rest count as missing", row)
        batch = Batch(numbers, {column.name: column.read(frame, numbers) for column in cells})
        yield batch
    _refuse_totals(batch)


def _refuse_totals(last: Batch) -> None:
    for column in last.columns.values():
        if _TOTAL.fullmatch(str(column[-1])) and list(column).count(column[-1]) == 1:
            raise UnreadableError(f"its last row, {quoted(column[-1])}, is no event: delete it")
