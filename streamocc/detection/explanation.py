"""Why an event flagged: its leading features, in the user's units."""

import numpy as np

from streamocc.arrays import Ints
from streamocc.detection.features import Features
from streamocc.detection.scorer import Assessment
from streamocc.records import Explanations

_PLACES = 3


def explain(features: Features, assessment: Assessment, rows: Ints) -> Explanations:
    """A feature's share is its part of the event's distance from the usual, steps included.

    Where a step is the larger part, the expected value is the one that the feature stepped from.
    """
    if not len(rows):
        none = np.empty((0, min(_PLACES, len(features.names))))
        return Explanations(none, none, none, none)
    reading, recall = assessment.reading, assessment.recall
    blame = reading.blame[rows] + recall.blame[rows]
    leading = np.argsort(-blame, axis=1, kind="stable")[:, :_PLACES]
    cells = rows[:, None], leading
    shares = reading.blame[cells] + recall.blame[cells]
    shares /= np.maximum(blame.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    stepped = recall.blame[cells] > reading.blame[cells]
    origins = recall.origins[cells] + assessment.cyclic[cells]
    numbers = assessment.table.values[cells]
    values = numbers.astype(object)
    expected = np.where(stepped, origins, reading.expected[cells]).astype(object)

    worded = features.categorical[leading] & ~np.isnan(numbers)
    if worded.any():
        places = np.searchsorted(features.categories, leading[worded])
        usual = reading.usual_words[rows[np.nonzero(worded)[0]], places]
        values[worded] = np.char.decode(assessment.table.words[numbers[worded].astype(int)])
        expected[worded] = np.char.decode(usual)
    return Explanations(np.array(features.names, dtype=object)[leading], values, expected, shares)
