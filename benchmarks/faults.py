"""Kills workers and restarts the broker under load, then recounts everything from the topics.

python -m benchmarks.faults [--client librdkafka]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.broker import Broker
from tests.cluster import Deployment, recount, summed_matrix, wait_for
from tests.streams import synthetic

PARTITIONS = 4
WAVES = 10
SETTINGS = "worker.snapshot_interval=5s", "labels.windows=1d"


def publish(deployment, events, labels):
    """In waves, so that the workers are busy whenever the fault comes."""
    for wave in range(WAVES):
        some = events[wave::WAVES]
        spread = [row % PARTITIONS for row in range(len(some))]
        deployment.produce(deployment.events, some, partitions=spread)
        deployment.produce(deployment.labels, labels[wave::WAVES])
        time.sleep(0.02)


def inflict(deployment, broker, faults, events_each):
    """Returns the workers that are left. Each round's labels are for the round before."""
    chance, labels = random.Random(0), []
    workers = [deployment.start(*SETTINGS) for _ in range(2)]
    with ThreadPoolExecutor(1) as publisher:
        for number, fault in enumerate(faults):
            victim = chance.randrange(2)
            wait_for(lambda n=victim: workers[n].ready() and workers[n].metric("partitions"))
            events, truth = synthetic(events_each, seed=number, features=10)
            published = publisher.submit(publish, deployment, events, labels)
            time.sleep(chance.uniform(0.05, 0.4))
            if fault == "kill":
                workers[victim].kill()
                workers[victim] = deployment.start(*SETTINGS)
            else:
                broker.kill()
                broker.start()
            published.result()
            labels = [{"id": name, "label": label} for name, label in truth.items()]
            print(f"{number + 1}/{len(faults)} {fault}", file=sys.stderr)
    deployment.produce(deployment.labels, labels)
    return workers


def audit(deployment, workers):
    def values(topic):
        return (json.loads(record.value()) for record in deployment.records(topic))

    sent = Counter(event["id"] for event in values(deployment.events))
    truth = {label["id"]: label["label"] for label in values(deployment.labels)}
    wait_for(lambda: sum(w.metric("waiting_events") for w in workers) >= sent.total(), 300)
    results = list(values(deployment.results))
    got = Counter(result["id"] for result in results)
    expected = recount(results, truth)
    deadline = time.monotonic() + 60
    while (scraped := summed_matrix(workers)) != expected and time.monotonic() < deadline:
        time.sleep(1)
    aborted = len(deployment.records(deployment.results, "read_uncommitted")) - len(results)
    lost, repeated = (sent - got).total(), (got - sent).total()
    print(f"events {sent.total():,}, labels {len(truth):,}, results {len(results):,}")
    print(f"lost {lost}, repeated {repeated}, results in aborted transactions {aborted:,}")
    print(f"recount {expected}\nscraped {scraped}")
    return lost == repeated == 0 and scraped == expected


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", default="kafka-python")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--restarts", type=int, default=3)
    options = parser.parse_args()
    faults = ["kill"] * options.kills + ["restart"] * options.restarts
    random.Random(0).shuffle(faults)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        Deployment(broker.address, options.client, "faults", Path(folder)) as deployment,
    ):
        deployment.create(deployment.events, PARTITIONS)
        deployment.create(deployment.labels)
        workers = inflict(deployment, broker, faults, -(-options.events // len(faults)))
        sys.exit(0 if audit(deployment, workers) else 1)


if __name__ == "__main__":
    main()
