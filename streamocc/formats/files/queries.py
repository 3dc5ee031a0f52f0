"""DuckDB, which does the parsing: text goes in, and columns come out."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

_VECTOR_ROWS = 2048
_BATCH_CELLS = 400_000


def connect() -> duckdb.DuckDBPyConnection:
    """It reads on one thread, holds little, and never downloads an extension."""
    database = duckdb.connect(
        config={
            "threads": 1,
            "async_threads": 0,
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": "",
            "disabled_optimizers": "type_pushdown",  # it makes a CSV cell's try_cast a cast
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


@contextmanager
def saved(texts: Iterable[str]) -> Iterator[str]:
    """SQL for the name of a file with this text. Of a pipe, DuckDB would hold all in memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "text"
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(texts)
        yield file_name(path)


def frames(answer: duckdb.DuckDBPyConnection) -> Iterator[pd.DataFrame]:
    vectors = np.clip(_BATCH_CELLS // (_VECTOR_ROWS * len(answer.description)), 1, 8)
    while len(frame := answer.fetch_df_chunk(int(vectors))):
        yield frame


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_name(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))
