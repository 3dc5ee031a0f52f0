"""When the SVM is fitted again: once enough labels have surprised it."""

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Bools, Floats, Hashes
from streamocc.feedback.cases import Cases
from streamocc.feedback.corrector import Corrector, Examples, margins
from streamocc.feedback.counters import SVM_FITS

_MIN_SURPRISES, _SURPRISE_SHARE = 4, 0.1  # of the support vectors
_REST_SHARE, _MAX_REST = 1 / 16, 16_384  # events between fits: a share of the stream so far


class Trainer(msgspec.Struct):
    examples: Examples
    corrector: Corrector | None = None
    surprises: int = 0  # labels since the last fit that fell inside its margin
    seen: int = 0
    last_fit: int = 0

    def withdraw(self, ids: Hashes) -> None:
        self.examples = self.examples.rows(~np.isin(self.examples.ids, ids))
        self.surprises += _MIN_SURPRISES

    def study(self, cases: Cases, anomalous: Bools, on_trial: bool, activity: Activity) -> Floats:
        """Returns each case's score from an SVM that had not seen its label, or NaN.

        An SVM that is `on_trial` is fitted without half of the new labels, since it needs some to
        prove itself on, and no more may come.
        """
        corrected = np.full(len(anomalous), np.nan)
        if self.corrector:
            corrected = self.corrector.correct(cases.scaled, cases.scores)
        best = corrected if self.corrector else cases.scores
        hard = np.where(anomalous, 1, -1) * margins(best) < 1
        new = Examples(cases.ids, cases.scaled, cases.scores, anomalous, hard)
        self.surprises += int(hard.sum())
        if len(hard) and self._due():
            withheld = (np.arange(len(hard)) % 2 == 1) & on_trial
            self.examples, new = self.examples.extended(new.rows(~withheld)), new.rows(withheld)
            self.corrector = Corrector.fit(self.examples)
            corrected[withheld] = self.corrector.correct(new.scaled, new.scores)
            self.surprises, self.last_fit = int(new.hard.sum()), self.seen
            activity.count(SVM_FITS)
        self.examples = self.examples.extended(new)
        return corrected

    def _due(self) -> bool:
        support = len(self.corrector.svm.weights) if self.corrector else 0
        rested = self.seen - self.last_fit >= min(_REST_SHARE * self.seen, _MAX_REST)
        return rested and self.surprises >= max(_MIN_SURPRISES, _SURPRISE_SHARE * support)
