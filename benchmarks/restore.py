"""How long a worker takes to restore a partition with many waiting events, after a SIGKILL.

python -m benchmarks.restore [--client librdkafka]
"""

import argparse
import tempfile
from pathlib import Path

from tests.broker import Broker
from tests.cluster import Deployment, wait_for
from tests.streams import load, synthetic


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", default="kafka-python")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        Deployment(broker.address, options.client, "restore", Path(folder)) as deployment,
    ):
        load(deployment, synthetic(options.events, features=10)[0], {})
        worker = deployment.start()
        wait_for(lambda: worker.metric("events_total") == options.events, 900)
        worker.kill()
        successor = deployment.start()
        wait_for(successor.ready)
        print(next(line for line in successor.log.splitlines() if "restored" in line))


if __name__ == "__main__":
    main()
