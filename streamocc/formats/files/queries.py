"""DuckDB, which does the parsing: text goes in through a pipe, and columns come out."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from streamocc.formats.columns import Column

_VECTOR_ROWS = 2048
_BATCH_CELLS = 400_000
_NONE = np.array(None)


def connect(**config: str) -> duckdb.DuckDBPyConnection:
    """One thread keeps rows in order with little memory. It never downloads an extension."""
    fixed = {
        "threads": "1",
        "autoinstall_known_extensions": "false",
        "enable_external_file_cache": "false",
        "temp_directory": "",
        "disabled_optimizers": "type_pushdown",  # it turns a try_cast of a CSV cell into a cast
    }
    database = duckdb.connect(config={**fixed, **config})
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


@contextmanager
def piped(blocks: Iterable[str]) -> Iterator[str]:
    """A path at which this text can be read once. An error in making it is raised at the end."""
    outlet, inlet = os.pipe()
    failure: Future[Exception] = Future()

    def pour() -> None:
        with suppress(BrokenPipeError), os.fdopen(inlet, "w", encoding="utf-8") as pipe:
            try:
                pipe.writelines(blocks)
            except BrokenPipeError:
                raise
            except Exception as error:
                failure.set_result(error)

    Thread(target=pour, daemon=True).start()
    try:
        yield f"/dev/fd/{outlet}"
    except duckdb.Error:
        if not failure.done():  # or else DuckDB has only stumbled over the text's sudden end
            raise
    finally:
        os.close(outlet)
    if failure.done():
        raise failure.result()


def frames(answer: duckdb.DuckDBPyConnection) -> Iterator[pd.DataFrame]:
    vectors = np.clip(_BATCH_CELLS // (_VECTOR_ROWS * len(answer.description)), 1, 8)
    while len(frame := answer.fetch_df_chunk(int(vectors))):
        yield frame


def to_column(series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    values: list[Any] = np.where(series.isna(), _NONE, series.to_numpy(object)).tolist()
    return values


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
