"""The detector for notebooks and scripts: the same task that the worker runs, on your own data."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np
import pandas as pd

from streamocc.alerting.budget import require_times
from streamocc.arrays import Array, Floats
from streamocc.config.loading import merged, validate
from streamocc.config.scoring import scoring_settings
from streamocc.formats.columns import to_events
from streamocc.formats.decoding import event_reader
from streamocc.formats.files.roles import find_columns
from streamocc.formats.values import Column, to_column, to_ids
from streamocc.formats.wide_labels import to_wide_label
from streamocc.outcome import Outcome
from streamocc.portable.contents import Bookmark
from streamocc.portable.reading import StateFile
from streamocc.portable.starting import start_on_rows
from streamocc.portable.writing import StateWriter, private_file
from streamocc.records import Events, Labels, Scope, Selection, Texts

__all__ = ["Detector", "Outcome"]

log = logging.getLogger(__name__)

_BATCH_ROWS, _BATCH_VALUES = 8192, 2**20
_UNKNOWN_IDS = (
    "%d of %d labels meet no row, such as that for %.80r. They count only if their rows come "
    "within an hour. A row's id is its field %r, or else its number from 0 over all calls, and it "
    "waits within labels.horizon and labels.max_waiting"
)

Data = pd.DataFrame | Array | Sequence[Sequence[float]] | Sequence[Mapping[Any, Any]]
"""A data frame; a matrix, whose columns are x0, x1 and so on; or events as dictionaries."""

Time = str | float | datetime | np.datetime64
"""In any form that the rows' `ts` may have."""


class Detector:
    """Takes the settings of the configuration file, as keyword arguments.

    >>> detector = Detector(threshold={"false_alarm_rate": 0.001})
    >>> _ = detector.process(np.random.default_rng(0).normal(size=(2000, 3)))
    >>> outcome = detector.process([[0.1, 0.2, 0.0], [0.1, 9.0, 0.0]])
    >>> outcome.anomaly.tolist(), outcome.explanations[1][0]["feature"]
    ([False, True], 'x1')
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = validate(settings)
        self._task, bookmark = start_on_rows(self.settings)
        self._reader = event_reader(self.settings.input)
        self._renamed: dict[str, str] | None = None
        self._rows, self._latest = bookmark.rows, max(bookmark.latest, 0)

    @classmethod
    def load(cls, path: str | PathLike[str], **changes: Any) -> Self:
        """From a state file, with the settings that it holds and any changes to those."""
        with StateFile.open(Path(path)) as file:
            settings = merged(scoring_settings(file.settings), changes)
        return cls(**merged(settings, {"detector": {"initial_state": path}}))

    def save(self, path: str | PathLike[str]) -> None:
        """As one file, which `load`, a replay or a worker can start from. It holds your data."""
        with private_file(Path(path)) as file:
            writer = StateWriter(file)
            writer.add_whole(self._task, Bookmark(self._rows, self._latest))
            writer.finish("the Python API", self.settings)

    @property
    def threshold(self) -> float:
        """A typical key's. Each row's own is in its `Outcome`."""
        return self._task.gauges()["threshold"]

    @property
    def open_alerts(self) -> list[dict[str, Any]]:
        """The worst first, with the severity and the flags that each has reached."""
        return list(map(msgspec.structs.asdict, self._task.open_alerts()))

    @property
    def quality(self) -> dict[str, Any]:
        """What the labels of the longest of `labels.windows` show. What they can't show is NaN."""
        evidence = self._task.scoreboard.evidence(max(self.settings.labels.windows), self._latest)
        estimate = evidence.estimate()
        intervals = {n: getattr(estimate, n) for n in ("precision_interval", "recall_interval")}
        return evidence.counted._asdict() | estimate.confusion.ratios() | intervals

    def process(self, data: Data) -> Outcome:
        """Score each row and then learn from it, in order. A row with no id gets its number.

        With `input.interval`, the outcome is of the intervals that these rows close.
        """
        first, outputs = self._rows, []
        batches = list(self._events(data))  # all first, so that bad input teaches nothing
        for events in batches[: not first]:
            require_times(events, self.settings)
        self._rows += len(data)
        for events in batches:
            self._latest = int(events.arrivals.max(initial=self._latest))
            outputs += self._task.process(events, Labels.none())
        if rejected := [rejection for output in outputs for rejection in output.rejections]:
            log.warning("%d rows have no score: %s", len(rejected), rejected[0].detail)
        for notice in self._task.activity.take().notices:
            log.info("%s", notice)
        results = [output.results for output in outputs if output.results]
        alerts = [msgspec.structs.asdict(alert) for output in outputs for alert in output.alerts]
        if self.settings.input.interval:
            return Outcome.of_intervals(results, alerts)
        index = data.index if isinstance(data, pd.DataFrame) else None
        places = [each.events.offsets - first for each in results]
        return Outcome.of(zip(places, results, strict=True), len(data), index, alerts)

    def score(self, data: Data) -> Floats:
        """Each row's score if it came next. Nothing is learned."""
        if self.settings.input.interval:
            raise ValueError("with input.interval, one row has no score of its own: use process")
        scores = np.full(len(data), np.nan)
        for events in self._events(data):
            scores[events.offsets - self._rows] = self._task.peek(events)
        return scores

    def label(
        self, ids: Sequence[str | int] | Array, anomalous: Sequence[int] | Array
    ) -> list[str | int]:
        """Say which rows were anomalies. It takes effect within the next 1,024 rows.

        Returns, and warns of, the ids that meet no row. Their labels wait, in case they are early.
        """
        verdicts = np.asarray(anomalous)
        if verdicts.shape != (len(ids),) or not np.isin(verdicts, (0, 1)).all():
            raise ValueError("each id needs one label: 1 or True for an anomaly, 0 or False if not")
        given = np.asarray(ids, dtype=object)
        hashes = Texts.of(to_ids(given.tolist())[0]).hashes
        unknown: list[str | int] = given[~self._task.join.awaits(hashes, self._latest)].tolist()
        if unknown:
            log.warning(_UNKNOWN_IDS, len(unknown), len(ids), unknown[0], self.settings.input.id)
        now, place = np.full(len(ids), self._latest), np.full(len(ids), self._rows)
        self._task.process(Events.none(), Labels(hashes, now, verdicts == 1, place))
        return unknown

    def label_incident(self, incident: str, anomalous: int) -> None:
        """Label each flagged row of an incident, those that are yet to come too."""
        self._label_widely({"incident": str(incident)}, anomalous)

    def label_span(
        self, start: Time, end: Time, label: int | Literal["ignore"], key: str | int | None = None
    ) -> list[dict[str, Any]]:
        """Label the rows from `start` up to and with `end`, past or to come, of one key or all.

        Ignored rows raise no alert and teach nothing. Returns the alerts that this closes.
        """
        first, last = (str(at) if isinstance(at, np.datetime64) else at for at in (start, end))
        key = key.item() if isinstance(key, np.generic) else key
        return self._label_widely({"from": first, "to": last, "key": key}, label)

    def _label_widely(self, fields: dict[str, Any], label: object) -> list[dict[str, Any]]:
        verdict = float(label == 1) if label in (0, 1) else np.nan
        wide = to_wide_label(fields, label, verdict, self._latest, self.settings)
        if wide.scope == Scope.INCIDENT and not self._task.join.knows_incident(wide.id):
            log.warning("no flag so far is of the incident %016x", wide.id)
        outputs = self._task.process(Events.none(), Labels.of([wide], self._rows))
        return [msgspec.structs.asdict(alert) for output in outputs for alert in output.alerts]

    def _with_roles(self, frame: pd.DataFrame) -> pd.DataFrame:
        """As in a file, an obvious time or label column is never taken for a feature."""
        if self._renamed is None:
            sample = {str(name): to_column(cells.dropna()) for name, cells in frame[:300].items()}
            hashable = {
                n: [str(v) if isinstance(v, dict | list) else v for v in c]
                for n, c in sample.items()
            }
            found = find_columns(hashable, [self.settings], "the data frame")
            self._renamed = {column: name for name, column in found.items() if column != name}
        return frame.rename(columns=self._renamed) if self._renamed else frame

    def _events(self, data: Data) -> Iterator[Events]:
        offsets, settings = self._rows + np.arange(len(data)), self.settings.input
        for rows, columns in self._tables(data) if len(data) else ():
            yield to_events(columns, offsets[rows], None, None, settings)[0]

    def _tables(self, data: Data) -> Iterator[tuple[Selection, Mapping[str, Column]]]:
        """In batches that fit the processor's cache."""
        columns: Mapping[str, Column]
        if isinstance(data, pd.DataFrame):
            data = self._with_roles(data)
            objects = (cell for _, cells in data.items() if cells.dtype == object for cell in cells)
            if any(isinstance(cell, dict | list) for cell in objects):
                yield from self._tables(data.to_dict("records"))
                return
            columns = {str(name): to_column(series) for name, series in data.items()}
        elif isinstance(data, Sequence) and isinstance(data[0], Mapping):
            events, names = list(data), (self.settings.input.id, *self.settings.input.tags)
            for first in range(0, len(events), _BATCH_ROWS):
                tables = self._reader.tabulate(events[first : first + _BATCH_ROWS], names)
                yield from ((first + rows, columns) for rows, columns in tables)
            return
        elif (matrix := np.asarray(data)).ndim == 2:
            columns = {f"x{number}": column for number, column in enumerate(matrix.T)}
        else:
            raise ValueError("a matrix needs a row for each event: try reshape(-1, 1) or [row]")
        step = min(_BATCH_ROWS, 1 + _BATCH_VALUES // max(len(columns), 1))
        for first in range(0, len(data), step):
            batch = slice(first, first + step)
            yield batch, {name: column[batch] for name, column in columns.items()}
