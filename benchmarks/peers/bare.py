"""The ceiling: confluent-kafka and msgspec decode, encode and send, with no model and no transaction."""

import sys

import msgspec
from confluent_kafka import Consumer, Producer

address, source, target = sys.argv[1:]
broker = {"bootstrap.servers": address}
consumer = Consumer(
    broker | {"group.id": target, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
)
consumer.subscribe([source])
producer = Producer(broker | {"queue.buffering.max.messages": 0, "delivery.report.only.error": True})
decode, encode, produce = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode, producer.produce
while True:
    for message in consumer.consume(5000, 0.05):
        reading = decode(message.value())
        reading["cluster"] = 0
        produce(target, encode(reading), message.key(), 0)
    producer.poll(0)
