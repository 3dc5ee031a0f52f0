"""Why an event flagged: its leading features, in the user's units."""

import numpy as np

from streamocc.arrays import Ints
from streamocc.detection.features import Features
from streamocc.detection.scorer import Assessment, Scorer
from streamocc.records import Explanations

_PLACES = 3


def explain(features: Features, scorer: Scorer, assessment: Assessment, rows: Ints) -> Explanations:
    """A feature's share is its part of the event's distance from the usual, steps included.

    Where a step is the larger part, the expected value is the one that the feature stepped from.
    """
    if not len(rows):
        none = np.empty((0, min(_PLACES, len(features.names))))
        return Explanations(none, none, none, none)
    causes, recall = scorer.causes(assessment, rows), assessment.recall
    blame = causes.blame + recall.blame[rows]
    leading = np.argsort(-blame, axis=1, kind="stable")[:, :_PLACES]
    cells, places = (rows[:, None], leading), (np.arange(len(rows))[:, None], leading)
    shares = blame[places] / np.maximum(blame.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    stepped = recall.blame[cells] > causes.blame[places]
    origins = recall.origins[cells] + assessment.reading.cyclic[cells]
    numbers = assessment.table.values[cells]
    values = numbers.astype(object)
    expected = np.where(stepped, origins, causes.expected[places]).astype(object)

    worded = features.categorical[leading] & ~np.isnan(numbers)
    if worded.any():
        fields = np.searchsorted(features.categories, leading[worded])
        usual = causes.usual_words[np.nonzero(worded)[0], fields]
        values[worded] = np.char.decode(assessment.table.words[numbers[worded].astype(int)])
        expected[worded] = np.char.decode(usual)
    return Explanations(np.array(features.names, dtype=object)[leading], values, expected, shares)
