"""Replay and the Python API, beside river's models with no Kafka."""

import time
from collections import defaultdict

import duckdb
import numpy as np
import pandas as pd

from benchmarks.replay import run, write_events
from benchmarks.speed.live import nested_with_categories
from benchmarks.speed.loops import new_model
from streamocc.api import Detector
from tests.streams import synthetic


def per_cpu_second(work, events):
    started = time.process_time()
    work()
    return events / (time.process_time() - started)


def gaussian(events, features=10):
    rows = np.random.default_rng(0).normal(size=(events, features))
    return pd.DataFrame(rows, columns=[f"x{n}" for n in range(features)])


def river(name, events, keys=1):
    """One model for each key. Building them is left out of the time."""
    models = defaultdict(lambda: new_model(name))
    rows = gaussian(events).to_dict("records")
    chosen = [models[key] for key in np.random.default_rng(1).integers(keys, size=events).tolist()]

    def loop():
        for model, row in zip(chosen, rows, strict=True):
            model.score_one(row)
            model.learn_one(row)

    return per_cpu_second(loop, events)


def replay(folder, events, keys=None):
    """The whole command, start-up included: CPU seconds and wall seconds."""
    file, options = folder / f"{events}-{keys}.parquet", []
    if keys:
        frame = gaussian(events).assign(key=np.random.default_rng(1).integers(keys, size=events))
        duckdb.from_df(frame).write_parquet(str(file))
        options = ["--set=input.key=key"]
    else:
        write_events(file, events, 10)
    return run(folder, "replay", file, *options)[:2]


def api(data, **settings):
    Detector(**settings).process(data[:2000])  # so that all is compiled and loaded
    return per_cpu_second(lambda: Detector(**settings).process(data), len(data))


def api_labelled(data):
    def work():
        detector = Detector()
        for first in range(0, len(data), 1000):
            detector.process(data[first : first + 1000])
            late = np.arange(max(first - 1000, 0), first)
            detector.label(late, data["x0"].to_numpy()[late] > 2)

    return per_cpu_second(work, len(data))


def api_one_at_a_time(events=3000):
    detector, rows = Detector(), gaussian(events).to_dict("records")
    detector.process(rows)
    return per_cpu_second(lambda: [detector.process([row]) for row in rows], events)


def variations():
    """Events per CPU-second through the API, on inputs of other kinds and sizes."""
    for features, events in [(1, 500_000), (10, 500_000), (100, 100_000), (1000, 20_000)]:
        yield f"{features:,} features", api(gaussian(events, features))
    data = gaussian(500_000)
    yield "a feature drifts", api(data.assign(x9=data["x9"] + data.index / 10_000))
    yield (
        "nested, with 3 categories",
        api(nested_with_categories(synthetic(500_000, features=10)[0])),
    )
    yield "half of the events flag", api(data, threshold={"false_alarm_rate": 0.5})
    yield "Deep SVDD", api(data, models=["deep_svdd"])
    yield "every event labelled", api_labelled(data)
    yield "one event at a time", api_one_at_a_time()
