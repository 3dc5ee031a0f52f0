"""The SVM and the trees: what they learn from, and how they correct a score."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools, Floats, Hashes
from streamocc.features.compact import expanded
from streamocc.feedback.boosting import Boosting
from streamocc.feedback.examples import Examples, Kind
from streamocc.feedback.margin import Margin
from streamocc.feedback.novelty import Novelty
from streamocc.feedback.reservoir import Reservoir
from streamocc.feedback.suppression import PLAIN
from streamocc.feedback.team import Team
from streamocc.state.store import Stage


class Cases(NamedTuple):
    """Events as the learners see them."""

    scaled: Array
    values: Array
    scores: Floats  # before feedback
    autocorrelated: Bools
    keys: Array  # their hashes, or half of each

    @classmethod
    def of(cls, waited: Array) -> Self:
        features = expanded(waited["scaled"]), expanded(waited["values"])
        return cls(
            *features, waited["score"].astype(float), waited["autocorrelated"], waited["key"]
        )

    def where(self, rows: Bools) -> Self:
        own: list[Array] = [column if rows.all() else column[rows] for column in self]
        return type(self)(*own)


class Lesson(NamedTuple):
    """Events whose labels have come."""

    waited: Array
    anomalous: Bools
    alarms: Bools  # of the normal ones, the false alarms


class _State(msgspec.Struct):
    margin: Margin = msgspec.field(default_factory=Margin)
    boosting: Boosting = msgspec.field(default_factory=Boosting)
    novelty: Novelty | None = None


class Learners:
    """They leave autocorrelated events alone: the labels of those come from a few incidents, and
    what is learned from one hides the next."""

    def __init__(self, stage: Stage, row: np.dtype[np.void], activity: Activity) -> None:
        self.examples, self._reservoir = (
            Examples(stage, row["scaled"].shape[0]),
            Reservoir(stage, row),
        )
        self._state, self._activity = stage.record("learners", _State()), activity

    @property
    def fitted(self) -> Team:
        return Team.of(svm=bool(self._state.margin.svm), trees=bool(self._state.boosting.trees))

    def correct(self, cases: Cases, team: Team) -> tuple[Floats, dict[str, Floats]]:
        """The scores as this team would have them, and what each of its learners added."""
        lifts = self._lifts(cases, team)
        shares = [lifts[:, column] / len(team.columns) for column in team.columns]
        total = sum(shares, np.zeros(len(lifts)))
        kept = self._kept(cases, total[:, None])[:, 0]
        scores, bent, added = cases.scores, np.arcsinh(cases.scores), {}
        for name, share in zip(team.names, shares, strict=True):
            bent = bent + share
            before, scores = scores, np.where(kept, cases.scores, np.sinh(bent))
            added[name] = scores - before
        return scores, added

    def learn(self, lesson: Lesson, seen: int, team: Team) -> Floats:
        """Returns events × TEAMS: scores from learners that had not seen these labels, or NaN.

        While no `team` takes part, a fit leaves out half of the events: a learner needs labels to
        be tested on, and no more may come.
        """
        cases = Cases.of(lesson.waited)
        lifts, held = self._lifts(cases, self.fitted), np.arange(len(cases.scores)) % 2 == 1
        corrected, held = self._by_team(cases, lifts), held & (not team)
        self._take(lesson, lifts, ~held, seen)
        if self._train(seen, team) and held.any():
            some = cases.where(held)
            corrected[held] = self._by_team(some, self._lifts(some, self.fitted))
        if held.any():
            self._take(lesson, lifts, held, seen)
        return corrected

    def refit(self, seen: int) -> None:
        """From the examples alone, whose features may be others than before."""
        self._fit(seen)
        grown, self._state.boosting = len(self._state.boosting.trees), Boosting()
        while len(self._state.boosting.trees) < grown and self._reservoir.anomalies:
            self._state.boosting.grow(self._reservoir, seen, self._activity)

    def withdraw(self, ids: Hashes) -> None:
        self.examples.withdraw(ids)
        self._reservoir.withdraw(ids)

    def _take(self, lesson: Lesson, lifts: Floats, rows: Bools, seen: int) -> None:
        """These rows become examples."""
        waited, anomalous, alarms = (column.compress(rows) for column in lesson)
        margin, lifts, own = self._state.margin, lifts[rows], ~waited["autocorrelated"]
        hard = margin.hard(waited["score"].astype(float), lifts[:, 0], anomalous)
        kinds = Kind.ANOMALY, Kind.FALSE_ALARM, Kind.HARD
        self.examples.file(waited, np.select([anomalous, alarms, hard], kinds, Kind.EASY), seen)
        margin.surprises += int(hard[own].sum())
        boosting = self._state.boosting
        boosting.offer(self._reservoir, waited.compress(own), anomalous[own], lifts[own, 1])

    def _train(self, seen: int, team: Team) -> bool:
        """Whatever is due. Returns whether anything was."""
        margin, boosting = self._state.margin, self._state.boosting
        grow = boosting.due(self._reservoir, seen, in_use=Team.TREES in team)
        if grow:
            boosting.grow(self._reservoir, seen, self._activity)
        if fit := margin.due(seen) or (grow and not self._state.novelty):
            self._fit(seen)
        return fit or grow

    def _fit(self, seen: int) -> None:
        examples = self.examples.all()
        examples = examples.compress(~examples["autocorrelated"])
        self._state.margin.fit(examples, seen, self._activity)
        self._state.novelty = Novelty.fit(examples) if self.fitted else None

    def _lifts(self, cases: Cases, team: Team) -> Floats:
        """events × (SVM, trees): what each adds to asinh(score). NaN for one not in the team."""
        lifts, own = np.full((len(cases.scores), 2), np.nan), ~cases.autocorrelated
        lifts[:, team.columns], (scaled, values, scores, *_) = 0.0, cases.where(own)
        if Team.SVM in team:
            lifts[own, 0] = self._state.margin.lift(scaled, scores)
        if Team.TREES in team:
            lifts[own, 1] = self._state.boosting.lift(scaled, values, scores)
        return lifts

    def _by_team(self, cases: Cases, lifts: Floats) -> Floats:
        totals = np.column_stack([lifts, (lifts[:, 0] + lifts[:, 1]) / 2])
        scores = cases.scores[:, None]
        return np.where(self._kept(cases, totals), scores, np.sinh(np.arcsinh(scores) + totals))

    def _kept(self, cases: Cases, totals: Floats) -> Bools:
        """For each column of lifts, the events that keep their score."""
        lowered = (totals < 0) & (cases.scores > PLAIN)[:, None]
        if self._state.novelty and len(rows := np.flatnonzero(lowered.any(axis=1))):
            lowered[rows] &= self._state.novelty.novel(cases.scaled[rows], cases.keys[rows])[
                :, None
            ]
        return np.asarray(lowered | (totals == 0))
