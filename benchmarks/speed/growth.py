"""Whether each feature's cost grows no faster than the job: small, usual, and ten times that."""

import os

import numpy as np

from benchmarks.speed import offline
from benchmarks.speed.telemetry import telemetry
from streamocc.api import Detector

SIZES = 20_000, 200_000, 2_000_000
_ENTITIES = {"input": {"entities": ["card", "terminal"]}}


def payments(events):
    """The number of cards and terminals grows with the events."""
    random, frame = np.random.default_rng(0), telemetry(events, metrics=1).drop(columns="host")
    names = {name: random.integers(events // 100, size=events) for name in ("card", "terminal")}
    return frame.assign(**names)


def replays(folder, events):
    """The options of each case, with its events."""
    frame, state = telemetry(events), folder / "state.socc"
    alerts = "--set=alerts.sensitivity=high", "--alerts", folder / "alerts.jsonl"
    yield "plain", frame, []
    yield "`input.interval`", frame, ["--set=input.interval=5m"]
    yield "late labels", frame, ["--label-delay=1000"]
    yield "results and alerts written", frame, [*alerts, "--results", os.devnull]
    yield "`--save-state`", frame, ["--save-state", state]
    yield "`detector.initial_state`", frame, [f"--set=detector.initial_state={state}"]
    yield "`--report`", frame, ["--report", folder / "report.html"]
    yield (
        "`input.entities`",
        payments(events),
        ["--set=input.key=null", "--set=input.entities=[card,terminal]"],
    )


def api_rates(folder, events):
    frame, file = telemetry(events), folder / "api.socc"
    yield "plain", offline.api(frame)
    yield "`input.interval`", offline.api(frame, input={"key": "host", "interval": "5m"})
    yield "late labels", offline.api_labelled(frame)
    yield "`input.entities`", offline.api(payments(events), **_ENTITIES)
    detector = Detector(input={"key": "host"})
    detector.process(telemetry(events, hosts=events // 200))
    saved = offline.per_cpu_second(lambda: (detector.save(file), Detector.load(file)), events)
    yield "`save` and `load`, with a host for each 200 events", saved


def costs(folder):
    """For each case, CPU seconds at each size. Those of a replay include its start-up."""
    found = {}
    for _, frame, options in replays(folder, SIZES[0]):  # so that all is compiled
        offline.replay(folder, frame, *options)
    for events in SIZES:
        for name, frame, options in replays(folder, events):
            seconds = offline.replay(folder, frame, *options)[0]
            found.setdefault(("`replay`", name), []).append(seconds)
        for name, rate in api_rates(folder, events):
            found.setdefault(("API", name), []).append(events / rate)
    return found
