"""Why an event flagged, and which incident it belongs to."""

from collections.abc import Sequence

import numpy as np

from streamocc.arrays import Floats
from streamocc.records import Explanations

_PLACES = 3


def explain(names: Sequence[str], values: Floats, scaled: Floats, expected: Floats) -> Explanations:
    """A feature's share is its part of the event's squared distance from the usual."""
    squares = scaled**2
    shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    leading = np.argsort(-shares, axis=1, kind="stable")[:, :_PLACES]
    return Explanations(
        np.array(names, dtype=object)[leading],
        np.take_along_axis(values, leading, axis=1),
        expected[leading],
        np.take_along_axis(shares, leading, axis=1),
    )
