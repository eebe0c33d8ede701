"""The worker that a tutorial gives: kafka-python, json, and River's scaler and KMeans. At least once."""

import json
import sys

from kafka import KafkaConsumer, KafkaProducer
from river import cluster, preprocessing

address, source, target = sys.argv[1:]
model = preprocessing.StandardScaler() | cluster.KMeans(n_clusters=8, seed=0)
producer = KafkaProducer(bootstrap_servers=address)
for message in KafkaConsumer(
    source, bootstrap_servers=address, group_id=target, auto_offset_reset="earliest"
):
    reading = json.loads(message.value)
    x = {name: value for name, value in reading.items() if isinstance(value, float)}
    reading["cluster"] = model.predict_one(x)
    model.learn_one(x)
    producer.send(target, json.dumps(reading).encode(), message.key)
