"""Whether a stream is so steady that a refit would only draw the same models again."""

import math
from typing import Self

import msgspec
import numpy as np

from streamocc.arrays import Floats, Ints, quantiles

_SCORE_SHARES, _SCORE_TOLERANCES = (0.5, 0.85), np.array([0.15, 0.25])
_CUTS = 0.1, 0.5, 0.9
_MARGIN = 0.5  # standard errors, beyond the largest gap that chance would bring
_FEW_EDITS = 16  # rows of the window


class Steadiness(msgspec.Struct):
    """It lasts from one refit to the next.

    A stream is steady if each feature falls on either side of the window's percentiles as the
    window's own rows do, the scores are as they were before the refit, and labels have left the
    window nearly alone.
    """

    cuts: Floats  # percentiles × features
    shares: Floats  # of the window's rows below each cut
    window_rows: int
    scores: Floats  # the outline of those that came before the refit
    below: Ints  # of the events since the last verdict
    events: int = 0
    edits: int = 0

    @classmethod
    def at_refit(cls, window: Floats, scores: Floats) -> Self:
        cuts = quantiles(window.T, *_CUTS)
        cuts[-1] = np.nextafter(cuts[-1], np.inf)  # or a mostly constant feature could rise unseen
        shares = _count_below(window, cuts) / len(window)
        return cls(cuts, shares, len(window), _outline(scores), np.zeros(cuts.shape, np.int64))

    def observe(self, values: Floats) -> None:
        self.below += _count_below(values, self.cuts)
        self.events += len(values)

    def verdict(self, scores: Floats) -> bool:
        """On the events since the last one, which had these scores."""
        events, below = max(self.events, 1), self.below
        self.events, self.below = 0, np.zeros_like(below)
        pooled = (below + self.shares * self.window_rows) / (events + self.window_rows)
        noise = np.sqrt(pooled * (1 - pooled) * (1 / events + 1 / self.window_rows))
        allowed = (math.sqrt(2 * math.log(below.size)) + _MARGIN) * noise
        return bool(
            self.edits < _FEW_EDITS
            and (np.abs(below / events - self.shares) <= allowed).all()
            and (np.abs(_outline(scores) - self.scores) < _SCORE_TOLERANCES).all()
        )


def _count_below(rows: Floats, cuts: Floats) -> Ints:
    return np.asarray((np.ascontiguousarray(rows.T) < cuts[..., None]).sum(axis=-1))


def _outline(scores: Floats) -> Floats:
    return quantiles(np.append(scores[::4], np.nan), *_SCORE_SHARES)
