"""One score from the models' reading and, for a series, its forecasts and its last events."""

from typing import NamedTuple, Self

import numpy as np

from streamocc.arrays import Bools, Floats, Ints, asinh, compiled_lean
from streamocc.detection.ensemble import Reading
from streamocc.detection.keys import SHARED
from streamocc.features.extraction import Features
from streamocc.state.store import Store

ORDINARY = 2.0  # evidence that about one normal event in 20 passes

_MODELS_SHARE = 0.85  # of a series' evidence, with many features
_ENERGY_SPREAD = 1.5  # puts the forecasts' energy on the scale of the models' scores
_SHORT, _LONG, _LONG_SHARE = 3, 64, 0.4  # means over so many events: trouble comes in runs
_KNEE = 5.0  # the models' part is bent first, so that a run counts for more than one huge event
_SPIKE_KNEE = 1.5  # other features and the means would both dilute a spike: it counts alone too


class Scores(NamedTuple):
    """For each event."""

    scores: Floats
    evidence: Floats  # of the event alone; for independent events, the score itself
    spikes: Bools  # one feature of a series is far off its forecasts
    series: Bools  # its key is one
    forecast_shares: Floats  # of the forecasts in the evidence


class Scorer(NamedTuple):
    """Independent events keep the models' score. In a series, a lone feature is judged by its
    forecasts, while among many the models, which know how they go together, count for most."""

    means: Floats  # slots × (short, long)

    @classmethod
    def declare(cls, store: Store) -> Self:
        own = store.stage("scoring", version=1)
        own.momentary(means := own.per_key("means", float, 2))
        return cls(means)

    def score(self, features: Features, reading: Reading) -> Scores:
        forecast, count = features.forecast, len(reading.scores)
        series = forecast.series & (reading.judges != SHARED)
        shares, spikes = np.zeros(count), forecast.spikes & series
        out = Scores(reading.scores.copy(), reading.scores.copy(), spikes, series, shares)
        _blend(self.means, features.slots, features.learn, forecast.energies, out)
        return out


@compiled_lean
def _blend(means: Floats, slots: Ints, learn: Bools, energies: Floats, out: Scores) -> None:
    """`out` comes with the models' scores."""
    width = energies.shape[1]
    models = _MODELS_SHARE * (1 - 1 / width**2)
    share, knee = 1 - models, _KNEE / max(models, 1e-3)
    for event, slot in enumerate(slots):
        if not out.series[event]:
            continue
        energy = 0.0
        for column in range(width):
            energy += energies[event, column]
        evidence = models * out.scores[event] + share * (energy / width - 1) / _ENERGY_SPREAD
        bent = knee * asinh(evidence / knee)
        short = means[slot, 0] + (bent - means[slot, 0]) / _SHORT
        long = means[slot, 1] + (bent - means[slot, 1]) / _LONG
        spike = _SPIKE_KNEE * asinh(evidence / _SPIKE_KNEE)
        smoothed = short + _LONG_SHARE * (long - short)
        out.scores[event] = max(smoothed, spike) if width > 1 else smoothed
        out.evidence[event], out.forecast_shares[event] = evidence, share
        if learn[event]:
            means[slot, 0], means[slot, 1] = short, long
