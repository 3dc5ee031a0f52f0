"""Events and late labels, written to a deployment's topics beforehand."""

import time

import numpy as np


def synthetic(count, seed=0, features=3):
    """Events, and whether each id is an anomaly. Some anomalies are plain and some are not."""
    random = np.random.default_rng(seed)
    anomalous = random.random(count) < 0.03
    rows = random.normal(size=(count, features))
    rows[:, 0] += anomalous * random.uniform(0, 9, count)
    ids = [f"e{seed}-{number}" for number in range(count)]
    events = [
        {"id": name} | {f"x{column}": value for column, value in enumerate(row)}
        for name, row in zip(ids, rows.round(4).tolist(), strict=True)
    ]
    return events, dict(zip(ids, anomalous.astype(int).tolist(), strict=True))


def load(deployment, events, truth, partitions=1, label_partitions=1, delay=500, messages=None):
    """One event a millisecond, up to now; each label `delay` milliseconds after its event."""
    for topic, count in [(deployment.events, partitions), (deployment.labels, label_partitions)]:
        if not deployment.partition_count(topic):
            deployment.create(topic, count)
    start = int(time.time() * 1000) - len(events) - delay
    rows = range(len(events))
    deployment.produce(
        deployment.events,
        messages or events,
        keys=[f"key-{event['id']}" for event in events],
        times=[start + row for row in rows],
        partitions=[row % partitions for row in rows],
    )
    labelled = [row for row in rows if events[row]["id"] in truth]
    deployment.produce(
        deployment.labels,
        [{"id": events[row]["id"], "label": truth[events[row]["id"]]} for row in labelled],
        times=[start + row + delay for row in labelled],
        partitions=[row % label_partitions for row in labelled],
    )
