"""Parquet, whose columns say what they hold."""

import glob
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamocc.config.detection import MAX_FIELDS
from streamocc.formats.files.batch import Batch, UnreadableError
from streamocc.formats.files.queries import connect, frames, literal, to_column

_NESTED = ("struct", "list", "array", "map", "union", "variant")
_PLAIN = ("boolean", "float", "double", "decimal", "varchar", "int", "integer")


class Parquet:
    def __init__(self, path: Path) -> None:
        name = literal(glob.escape(str(path.absolute())))
        self._table = f"read_parquet({name}, hive_partitioning = false)"
        with connect() as database:
            header = database.execute(f"FROM {self._table} LIMIT 0").description
            self.rows: int = database.sql(f"SELECT count(*) FROM {self._table}").fetchall()[0][0]
        self._types: dict[str, str] = {column[0]: column[1].id for column in header}
        self.nested = any(kind in _NESTED for kind in self._types.values())
        if len(header) > MAX_FIELDS:
            raise UnreadableError(f"it has more than {MAX_FIELDS} columns")

    def objects(self) -> Iterator[list[bytes]]:
        with connect() as database:
            row = "streamocc_row"
            answer = database.execute(f"SELECT to_json({row}) AS json FROM {self._table} {row}")
            for frame in frames(answer):
                yield [item.encode() for item in frame["json"]]

    def batches(self) -> Iterator[Batch]:
        """Times come as ISO text, as they would from any other format."""
        selected = [
            f"#{place}" if kind.endswith(_PLAIN) else f"#{place}::VARCHAR"
            for place, kind in enumerate(self._types.values(), 1)
        ]
        first = 1
        with connect() as database:
            answer = database.execute(f"SELECT {', '.join(selected)} FROM {self._table}")
            for frame in frames(answer):
                columns = (to_column(series) for _, series in frame.items())
                numbers = first + np.arange(len(frame))
                yield Batch(numbers, dict(zip(self._types, columns, strict=True)))
                first += len(frame)
