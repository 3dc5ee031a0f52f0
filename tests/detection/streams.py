import numpy as np
from scipy.signal import lfilter

RATE = 0.005


def gaussian(count, features=2, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def wandering(count, features=2, seed=0, memory=0.95):
    """Unit variance, and each row close to the last."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], gaussian(count, features, seed), axis=0)


def as_events(rows, **others):
    return [
        {f"x{n}": value for n, value in enumerate(row)} | {k: v[at] for k, v in others.items()}
        for at, row in enumerate(np.asarray(rows).tolist())
    ]


def flags(results):
    return np.array([result["anomaly"] for result in results])


def usual(flagged):
    return RATE / 2 < flagged.mean() < RATE * 2
