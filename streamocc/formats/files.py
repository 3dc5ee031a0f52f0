"""CSV, JSON Lines and Parquet files, to batches of events with their labels."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd

from streamocc.arrays import Floats, Ints
from streamocc.config import Settings
from streamocc.config.detection import MAX_FIELDS
from streamocc.errors import UserError
from streamocc.formats.columns import Column, to_events
from streamocc.formats.decoding import VERDICT_RULE, event_reader, to_verdicts
from streamocc.records import Events, Rejection

_BATCH_ROWS = 8192
_PARQUET = "read_parquet(?, hive_partitioning = false)"
# As text, so that one odd cell far down is a missing value and not the end of the run.
_CSV = "read_csv(?, all_varchar = true, hive_partitioning = false)"


class Rows(NamedTuple):
    events: Events
    verdicts: Floats  # for each event: 1 for an anomaly, 0 for normal, NaN for no label
    rejections: list[Rejection]


def read_file(path: Path, settings: Settings) -> Iterator[Rows]:
    """Rows are numbered from 1."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
                yield from _read_json(filter(bytes.strip, file), settings)
            else:
                yield from _read_table(path, settings)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except duckdb.Error as error:
        raise UserError(f"cannot read {path}: {' '.join(str(error).splitlines()[:3])}") from error


def _read_json(lines: Iterable[bytes], settings: Settings) -> Iterator[Rows]:
    reader, remaining = event_reader(settings.input), iter(lines)
    for first in count(1, _BATCH_ROWS):
        messages = list(islice(remaining, _BATCH_ROWS))
        if not messages:
            return
        numbers = first + np.arange(len(messages))
        tables, rejections = reader.read(messages, numbers)
        yield Rows(Events.none(), np.empty(0), rejections)
        yield from (_to_rows(columns, numbers[rows], settings) for rows, columns in tables)


def _read_table(path: Path, settings: Settings) -> Iterator[Rows]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET TimeZone = 'UTC'")
        source = _PARQUET if path.suffix.lower() in (".parquet", ".pq") else _CSV
        name = [glob.escape(str(path.absolute()))]
        header = database.execute(f"FROM {source}", name).description
        if len(header) > MAX_FIELDS:
            raise UserError(f"{path} has more than {MAX_FIELDS} columns")
        if any(column[1].id in ("struct", "list", "array", "map") for column in header):
            database.execute(f"SELECT encode(to_json(t)) FROM {source} t", name)
            yield from _read_json((row[0] for row in iter(database.fetchone, None)), settings)
            return
        first = 1
        while len(frame := database.fetch_df_chunk(_BATCH_ROWS // 2048)):
            columns = {name: _to_column(frame[name]) for name in frame.columns}
            yield _to_rows(columns, first + np.arange(len(frame)), settings)
            first += len(frame)


def _to_column(series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    if series.dtype.kind == "M":
        return np.asarray((series.dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds())
    values: list[Any] = series.astype(object).where(series.notna(), None).tolist()
    return values


def _to_rows(columns: Mapping[str, Column], numbers: Ints, settings: Settings) -> Rows:
    events, rejections = to_events(columns, numbers, None, None, settings.input)
    verdicts = np.full(len(numbers), np.nan)
    if settings.input.label in columns:
        verdicts, strange = to_verdicts(columns[settings.input.label], settings.labels)
        if len(strange):
            raise UserError(f"row {numbers[strange[0]]}: the label should be {VERDICT_RULE}")
    return Rows(events, verdicts[np.searchsorted(numbers, events.offsets)], rejections)
