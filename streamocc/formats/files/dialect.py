"""Splits CSV text into rows of cells with DuckDB, a stretch at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TextIO

import duckdb
import pandas as pd

from streamocc.config.detection import MAX_FIELDS
from streamocc.config.files import FileSettings
from streamocc.formats.files.batch import UnreadableError
from streamocc.formats.files.layout import find_separator
from streamocc.formats.files.queries import connect, literal, saved

_LONGEST_ROW = 1 << 20
_STRETCH = 1 << 21
_STRETCH_A_COLUMN = 1 << 14  # a query takes longer to plan the more columns it has
_SAMPLE_LINES = 1000
_END = "\x04"  # a last row of our own, as a quote that never closes swallows the rest in silence


class Dialect:
    """The cells of a row are c0, c1 and so on, and only one that a short row lacks is null."""

    def __init__(self, text: TextIO, settings: FileSettings) -> None:
        self._text, self._quote = text, settings.quote
        self._doubts_quotes = bool(settings.quote) and "quote" not in settings.model_fields_set
        self._head = self._read(_STRETCH)
        self._top = "\n".join(self._head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]) + "\n"
        if self._top.count("\0") > self._top.count("\n"):
            raise UnreadableError("it isn't UTF-8 text: if it is UTF-16, set files.encoding")
        quote = re.escape(settings.quote)
        bare = re.sub(f"{quote}[^{quote}]*{quote}", "x", self._top) if quote else self._top
        lines = list(filter(str.strip, bare.split("\n")))
        self.separator = settings.separator or find_separator(lines)
        most = max((line.count(self.separator) + 1 for line in lines), default=0)
        self.width = max(most, len(settings.columns)) + 1  # a spare, to show up a long row
        if most > MAX_FIELDS:
            raise UnreadableError(f"it has more than {MAX_FIELDS} columns")

    def sample(self) -> list[Sequence[str]]:
        with saved([self._top]) as name, connect() as database:
            rows = database.execute(self._rows(name, ", ignore_errors = true")).fetchall()
        return [[(cell or "").strip() for cell in row] for row in rows]

    def select(
        self, values: Mapping[str, str], checks: Mapping[str, str], skipped: int
    ) -> Iterator[pd.DataFrame]:
        """SQL by name, for the filled rows after the first `skipped`. Checks see the values."""
        checks = {"ended": f"coalesce(c0 = '{_END}', false)", **checks}
        inner = ", ".join(f"{sql} AS {name}" for name, sql in values.items())
        outer = ", ".join([*values, *(f"{sql} AS {name}" for name, sql in checks.items())])
        stretch, rows = self._head, 0
        with connect() as database:
            while stretch:
                with saved([stretch, f"\n{_END}\n"]) as name:
                    try:
                        table = f"SELECT *, {inner} {self._rows(name)} OFFSET {skipped}"
                        frame = database.execute(f"SELECT {outer} FROM ({table})").df()
                    except duckdb.InvalidInputException as error:
                        raise UnreadableError(_explain(error)) from error
                rows += len(frame)
                if not frame["ended"].iloc[-1:].any():
                    raise UnreadableError(f"a quote near row {rows} is never closed (files.quote)")
                if self._doubts_quotes and len(frame) + skipped <= stretch.count("\n"):
                    self._check_quotes(stretch)
                if len(frame) > 1:
                    yield frame.iloc[:-1]
                size = max(_STRETCH, _STRETCH_A_COLUMN * self.width)
                stretch, skipped, rows = self._read(size), 0, rows - 1

    def _check_quotes(self, stretch: str) -> None:
        """Two stray quotes make one legal cell of all the rows between them."""
        quote, separator = re.escape(self._quote), re.escape(self.separator)
        cell = f"(?:^|(?<={separator})){quote}(?:[^{quote}]|{quote}{quote})*+{quote}"
        for found in re.finditer(cell, stretch, re.MULTILINE):
            if found[0].count("\n") < 2:
                continue
            first = stretch.rfind("\n", 0, found.start()) + 1
            lines = (
                stretch[first : found.end()] + stretch[found.end() :].partition("\n")[0]
            ).split("\n")
            if {line.count(self.separator) + 2 for line in lines} == {
                self.width
            } and self.width > 2:
                raise UnreadableError(
                    f"a quoted cell swallows {len(lines)} lines that look like rows, from "
                    f"{lines[0][:80]!r}. If they are, set files.quote=none; "
                    "if not, set it to the quote"
                )

    def _read(self, size: int) -> str:
        """Whole lines, up to one that ends outside quotes. Past a stray quote, none does."""
        stretch = self._text.read(size) + self._text.readline(_LONGEST_ROW)
        lines, extra = [], 0
        inside = bool(self._quote) and stretch.count(self._quote) % 2
        while inside and extra < _LONGEST_ROW and (line := self._text.readline(_LONGEST_ROW)):
            lines.append(line)
            inside, extra = (inside + line.count(self._quote)) % 2, extra + len(line)
        return stretch + "".join(lines)

    def _rows(self, name: str, options: str = "") -> str:
        columns, quote = [f"c{place}" for place in range(self.width)], literal(self._quote)
        return f"""
            FROM read_csv(
                {name}, columns = {dict.fromkeys(columns, "VARCHAR")}, auto_detect = false,
                header = false, delim = {literal(self.separator)}, quote = {quote},
                escape = {quote}, nullstr = chr(1), null_padding = true, parallel = false,
                hive_partitioning = false, max_line_size = {_LONGEST_ROW},
                buffer_size = {4 * _LONGEST_ROW} {options}
            )
            WHERE CASE WHEN c0 >= '!' THEN true ELSE trim(concat({", ".join(columns)})) != '' END
        """


def _explain(error: duckdb.Error) -> str:
    """DuckDB's line number counts from the start of the stretch, so the line itself is shown."""
    found = re.search(r"Original Line: \s*(.{0,80})(?s:.*?)\n(.*)\n\s*Possible", str(error))
    problem = f"{found[2].strip()} The line is {found[1]!r}." if found else str(error)[:200]
    return f"{problem} See files.separator and files.quote"
