"""Prints the speed tables of docs/figures.md: python -m benchmarks.speed [--only PART ...]"""

import argparse
import tempfile
from contextlib import redirect_stderr
from io import StringIO
from itertools import product
from pathlib import Path

from benchmarks.replay import run
from benchmarks.speed import envelopes, growth, live, offline
from benchmarks.speed.loops import ONE_IN
from benchmarks.speed.telemetry import telemetry
from tests.broker import Broker
from tests.released.checkout import FORMAT_1

CLIENTS = {"kafka-python": "kafka_python", "librdkafka": "confluent_kafka"}
MILLION = 1_000_000


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def versus(path, ours, peer, theirs):
    mine, other = (getattr(rate, "per_cpu_second", rate) for rate in (ours, theirs))
    ours, theirs = (
        rate if isinstance(rate, live.Rate) else f"{rate:,.0f}" for rate in (ours, theirs)
    )
    row(path, ours, peer, theirs, f"{mine / other:.2g}×")


def on_kafka(folder, data, quix_python):
    folder.mkdir()
    with Broker(folder) as broker, redirect_stderr(StringIO()):  # which takes the workers' logs
        backlog = live.Backlog(broker.address, folder, telemetry(MILLION, data))
        for (client, library), emit in product(CLIENTS.items(), ONE_IN):
            ours = backlog.worker(client, f"results.emit={emit}")
            peer = backlog.peer(library, "linear", emit)
            versus(f"`run` on {client}, {emit} results", ours, "linear models", peer)
        if quix_python:
            peer = backlog.peer("quix_streams", "trees", python=quix_python)
            ours = backlog.worker("librdkafka")
            versus("`run` on librdkafka", ours, "Quix Streams, HalfSpaceTrees", peer)


def latencies(folder):
    folder.mkdir()
    with Broker(folder) as broker, redirect_stderr(StringIO()):
        for client in CLIENTS:
            for guarantee in ("exactly_once", "at_least_once"):
                with live.new_site(broker.address, client, folder) as site:
                    median, p99 = live.latency(site, f"kafka.guarantee={guarantee}")
                row(client, guarantee, f"median {median:.0f} ms", f"p99 {p99:.0f} ms")
            with live.new_site(broker.address, client, folder) as site:
                share, megabytes = live.idle(site)
            row(client, "idle", f"{share:.1%} of a core", f"{megabytes:.0f} MB")


def without_kafka(folder, data):
    frame = telemetry(MILLION, data)
    offline.replay(folder, frame[:100_000])  # so that all is compiled
    trees = "HalfSpaceTrees", offline.river("trees", frame[:100_000])
    versus("`replay` of 1,000,000 Parquet rows", MILLION / offline.replay(folder, frame)[0], *trees)
    longer = 10 * MILLION / offline.replay(folder, telemetry(10 * MILLION, data))[0]
    versus("`replay` of 10,000,000", longer, *trees)
    versus("the Python API on a data frame", offline.api(frame), *trees)
    single, adapter = offline.one_at_a_time(frame[:30_000])
    versus("the API, one event a call", single, *trees)
    versus("the river adapter", adapter, *trees)
    fleet = telemetry(2 * MILLION, hosts=10_000)
    linear = "linear models", offline.river("linear", fleet[:300_000])
    versus("`replay` of 10,000 hosts", len(fleet) / offline.replay(folder, fleet)[0], *linear)
    fleet = telemetry(20 * MILLION, hosts=100_000, metrics=1).drop(columns=["id", "label"])
    seconds, _, megabytes = offline.replay(folder, fleet)
    row("`replay` of 100,000 series", f"{len(fleet) / seconds:,.0f}", f"{megabytes:,.0f} MB")
    if data:
        file = data / "series/wsd.parquet"
        ours, released = (offline.replay_series(folder, file, each) for each in (None, FORMAT_1))
        versus("`replay` of wsd.parquet", ours, "version 0.1.0", released)
    short = min(offline.replay(folder, frame[:1000])[1] for _ in range(3))
    row("a replay of 1,000 rows", f"{short:.1f} s")
    row("`streamocc --help`", f"{run(folder, '--help')[1]:.2f} s")


def other_inputs(folder):
    for name, rate in offline.variations():
        row("API", name, f"{rate:,.0f}")
    folder.mkdir()
    with Broker(folder) as broker, redirect_stderr(StringIO()):
        for name, rate in live.variations(broker.address, folder):
            row("`run` on librdkafka", name, rate)


def main():
    parts = ["live", "latency", "offline", "wide", "growth", "envelopes"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--quix-python", help="a Python that has quixstreams and river")
    parser.add_argument("--data", type=Path, help="the public data, for real servers' metrics")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "offline" in options.only:
            without_kafka(Path(folder), options.data)
        if "live" in options.only:
            on_kafka(Path(folder, "live"), options.data, options.quix_python)
        if "latency" in options.only:
            latencies(Path(folder, "latency"))
        if "wide" in options.only:
            other_inputs(Path(folder, "wide"))
        if "growth" in options.only:
            for case, each in growth.costs(Path(folder)).items():
                row(*case, *(f"{seconds:.2f} s" for seconds in each))
        if "envelopes" in options.only:
            for name, cost, ratio in envelopes.costs():
                row(name, f"{cost:.2f} µs a value", f"{ratio:.1f}×")


main()
