"""Scores over time, in a fixed number of bins, so that no spike and no flag drops out of view."""

from typing import Any

import numpy as np

from streamocc.arrays import Array, Floats
from streamocc.records import NO_TIME
from streamocc.replay.ledger import Ledger

_BINS = 1500
_MARKS = ("caught", "false alarm", "missed", "flagged")


def timeline(ledger: Ledger, sample: Array) -> dict[str, Any]:
    """For each bin, the mean and the highest score, and the highest of each kind of mark."""
    start, end, timed = _extent(ledger, sample["time"])
    width = (end - start) / _BINS or 1.0
    counts, sums = np.zeros((1 + len(_MARKS), _BINS)), np.zeros((2, _BINS))
    peaks, first = np.full(counts.shape, -np.inf), 1
    for chunk in ledger.chunks():
        places = chunk["time"] if timed else first + np.arange(len(chunk))
        first += len(chunk)
        shown = ~np.isnan(chunk["score"]) & (places != NO_TIME)
        bins = ((places - start) / width).clip(0, _BINS - 1).astype(np.int64)
        flagged, anomalous, labelled = chunk["flagged"], chunk["anomalous"], chunk["labelled"]
        marks = anomalous & flagged, labelled & ~anomalous & flagged, anomalous & ~flagged
        for kind, rows in enumerate([shown, *marks, flagged & ~labelled]):
            own = bins[rows & shown]
            counts[kind] += np.bincount(own, minlength=_BINS)
            np.maximum.at(peaks[kind], own, chunk["score"][rows & shown])
        for total, column in zip(sums, ("score", "threshold"), strict=True):
            total += np.bincount(bins[shown], chunk[column][shown], _BINS)

    centres = start + width * (np.arange(_BINS) + 0.5)

    def series(kind: int, values: Floats) -> dict[str, list[float]]:
        used = counts[kind] > 0
        columns = {"x": centres.round(), "y": values.round(3), "count": counts[kind]}
        return {name: column[used].tolist() for name, column in columns.items()}

    means = sums / np.maximum(counts[0], 1)
    return {
        "timed": timed,
        "highest": series(0, peaks[0]),
        "mean": series(0, means[0]),
        "threshold": series(0, means[1]),
        "marks": {name: series(kind, peaks[kind]) for kind, name in enumerate(_MARKS, 1)},
    }


def _extent(ledger: Ledger, sample: Array) -> tuple[float, float, bool]:
    """A stray time, in 1970 or 2200, is drawn at the edge. With no times, events are counted."""
    times = sample[sample != NO_TIME].astype(float)
    low, high = np.quantile(times, [0.02, 0.98]) if 2 * len(times) > len(sample) else (0, 0)
    if low == high:
        return 1, len(ledger), False
    start, end, reach = low, high, (high - low) / 2
    for chunk in ledger.chunks():
        near = chunk["time"][(chunk["time"] > low - reach) & (chunk["time"] < high + reach)]
        start, end = min(start, near.min(initial=2**62)), max(end, near.max(initial=-(2**62)))
    return float(start), float(end), True
