"""The loops that a user would write. They keep no state in Kafka and join no labels.

Run as a script: CLIENT MODEL ADDRESS EVENTS RESULTS.
"""

import json
import sys
import tempfile

from river import anomaly, preprocessing


def new_model(name):
    if name == "linear":
        return preprocessing.StandardScaler() | anomaly.OneClassSVM()
    return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)


def result_for(event, model):
    name = event.pop("id")
    score = model.score_one(event)
    model.learn_one(event)
    return {"id": name, "score": float(score), "anomaly": bool(score > 0.9)}


def kafka_python(model, address, events, results):
    from kafka import KafkaConsumer, KafkaProducer

    start = {"bootstrap_servers": address, "group_id": results, "auto_offset_reset": "earliest"}
    producer = KafkaProducer(bootstrap_servers=address)
    for record in KafkaConsumer(events, **start):
        result = result_for(json.loads(record.value), model)
        producer.send(results, json.dumps(result).encode(), record.key)


def confluent_kafka(model, address, events, results):
    import orjson
    from confluent_kafka import Consumer, Producer

    connection = {"bootstrap.servers": address}
    consumer = Consumer(connection | {"group.id": results, "auto.offset.reset": "earliest"})
    producer = Producer(connection)
    consumer.subscribe([events])
    while True:
        for record in consumer.consume(1000, 0.1):
            result = result_for(orjson.loads(record.value()), model)
            producer.produce(results, orjson.dumps(result), record.key())
        producer.poll(0)


def quix_streams(model, address, events, results):
    from quixstreams import Application

    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            address, consumer_group=results, auto_offset_reset="earliest", state_dir=folder
        )
        frame = app.dataframe(app.topic(events)).apply(lambda event: result_for(event, model))
        frame.to_topic(app.topic(results))
        app.run()


if __name__ == "__main__":
    client, model_name, *where = sys.argv[1:]
    globals()[client](new_model(model_name), *where)
