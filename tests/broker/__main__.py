import contextlib
import signal
import sys
import tempfile

from tests.broker import Broker, listening, missing_tools

PORT = 9092

if missing := missing_tools():
    sys.exit(f"Kafka needs Java 17 or later and Maven; not found: {', '.join(missing)}")
if listening(PORT):
    sys.exit(f"Something listens on 127.0.0.1:{PORT} already.")
signal.signal(signal.SIGTERM, signal.default_int_handler)
with (
    contextlib.suppress(KeyboardInterrupt),
    tempfile.TemporaryDirectory() as folder,
    Broker(folder, PORT) as broker,
):
    print(f"Kafka is on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
    sys.exit(broker.process.wait())
