"""Whether a stream is so steady that a refit would only draw the same models again."""

import msgspec
import numpy as np

from streamocc.arrays import Floats, quantiles

_SHARES, _TOLERANCES = (0.5, 0.85), np.array([0.15, 0.25])
_SAMPLE_STRIDE = 4
_FEW_EDITS = 16  # rows of the window


class Steadiness(msgspec.Struct):
    """It compares the latest scores with those from just before the last refit.

    If they agree, that refit made no difference, and nothing has moved since.
    """

    before_refit: Floats = msgspec.field(default_factory=lambda: np.full(len(_SHARES), np.nan))
    edits: int = 0  # that labels have made to the windows since the last refit

    def holds(self, scores: Floats) -> bool:
        gaps = np.abs(_outline(scores) - self.before_refit)
        return self.edits < _FEW_EDITS and bool((gaps < _TOLERANCES).all())

    def note_refit(self, scores: Floats) -> None:
        self.before_refit, self.edits = _outline(scores), 0


def _outline(scores: Floats) -> Floats:
    return quantiles(np.append(scores[::_SAMPLE_STRIDE], np.nan), *_SHARES)
