"""What the stream has shown its fields to be since the warm-up, judged by a sample of the keys."""

import numpy as np

from streamocc.activity import Activity
from streamocc.arrays import Array, Bools
from streamocc.detection.cycles import PERIODS
from streamocc.detection.features import Features
from streamocc.detection.scorer import Scorer

_SAMPLED_KEYS = 256


def counters(scorer: Scorer) -> Bools:
    return np.asarray(_sample(scorer, scorer.own.rates.trends)["counter"].any(axis=0))


def announce(
    scorer: Scorer, features: Features, said: dict[str, list[str]], activity: Activity
) -> None:
    """Each finding is said once for each field."""
    linked = _sample(scorer, scorer.own.memories.trails)["linked"]
    periods = _sample(scorer, scorer.own.cycles.rhythms)["period"]
    for finding, found in {
        "counters, used as rates": counters(scorer),
        "judged against their recent past too": linked.any(axis=0),
        "judged by the time of day": (periods == PERIODS["day"]).any(axis=0),
        "judged by the time of week": (periods == PERIODS["week"]).any(axis=0),
    }.items():
        names = {features.names[place] for place in np.flatnonzero(found).tolist()}
        if fresh := sorted(names - set(said.setdefault(finding, []))):
            said[finding] += fresh
            activity.say(f"fields: {finding}: {', '.join(fresh)}")


def _sample(scorer: Scorer, records: Array) -> Array:
    used = scorer.keys.used if scorer.keys else 1
    return records[: used : 1 + used // _SAMPLED_KEYS]
