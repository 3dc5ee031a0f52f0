"""Replay and the Python API, beside river's models with no Kafka."""

import time
from collections import defaultdict

import duckdb

from benchmarks.replay import run
from benchmarks.speed.live import nested_with_categories
from benchmarks.speed.loops import new_model, result_for
from benchmarks.speed.telemetry import KEYED, as_events, telemetry
from streamocc.api import Detector
from streamocc.river import StreamOCC
from tests.released.checkout import checkout, launcher

_BY_HOST = {"input": {"key": "host"}}


def per_cpu_second(work, events):
    started = time.process_time()
    work()
    return events / (time.process_time() - started)


def river(name, frame):
    """One model for each host. Building them is left out of the time."""
    models, events = defaultdict(lambda: new_model(name)), as_events(frame)
    for event in as_events(frame.drop_duplicates("host")):
        result_for(event, models)
    return per_cpu_second(lambda: [result_for(event, models) for event in events], len(events))


def replay(folder, frame, *options):
    """The whole command, start-up included: CPU seconds, wall seconds and megabytes."""
    file = folder / "events.parquet"
    duckdb.from_df(frame).write_parquet(str(file))
    return run(folder, "replay", file, f"--set={KEYED}", *options)


def replay_series(folder, file, commit):
    """Rows per CPU-second, by the code of this commit or, with None, by today's."""
    code = {"program": launcher(checkout(commit))} if commit else {}
    runs = (run(folder, "replay", file, "--set=input.key=key", **code)[0] for _ in range(2))
    return len(duckdb.read_parquet(str(file))) / min(runs)  # the first may have to compile


def api(data, **settings):
    Detector(**_BY_HOST | settings).process(data[:2000])  # so that all is compiled and loaded
    return per_cpu_second(lambda: Detector(**_BY_HOST | settings).process(data), len(data))


def api_labelled(frame):
    def work():
        detector = Detector(**_BY_HOST)
        for first in range(0, len(frame), 1000):
            detector.process(frame[first : first + 1000])
            late = frame[max(first - 1000, 0) : first]
            detector.label(late["id"].to_numpy(), late["label"].to_numpy())

    return per_cpu_second(work, len(frame))


def one_at_a_time(frame, timed=3000):
    """Through the API and through the river adapter, which is asked for a score first."""
    earlier, last = as_events(frame[:-timed]), as_events(frame[-timed:])
    detector, adapter = Detector(**_BY_HOST), StreamOCC(_BY_HOST)
    detector.process(earlier)
    adapter._detector.process(earlier)
    return (
        per_cpu_second(lambda: [detector.process([event]) for event in last], timed),
        per_cpu_second(lambda: [(adapter.score_one(x), adapter.learn_one(x)) for x in last], timed),
    )


def variations():
    """Events per CPU-second through the API, on inputs of other kinds and sizes."""
    for metrics, events in [(1, 500_000), (100, 100_000), (1000, 20_000)]:
        yield f"{metrics:,} features", api(telemetry(events, metrics=metrics))
    frame = telemetry(500_000)
    yield "nested, with 3 categories", api(nested_with_categories(as_events(frame)))
    yield "half of the events flag", api(frame, threshold={"false_alarm_rate": 0.5})
    yield "every event labelled", api_labelled(frame)
    yield "Deep SVDD", api(frame, models=["deep_svdd"])
