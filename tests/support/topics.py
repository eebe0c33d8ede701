"""Writing and reading whole topics."""

import time
from collections import namedtuple
from contextlib import closing

Record = namedtuple("Record", "partition offset key value headers")


def write(client, topic, values, **columns):
    with closing(client.producer()) as producer:
        producer.send(topic, values, **columns)
        producer.flush()


def read(client, topic, at_least=0, timeout=60):
    """All that is committed in the topic, once that is `at_least` records."""
    wait_for(lambda: topic in client.topics(), timeout)
    records = []
    partitions = range(client.topics()[topic])
    with closing(client.reader(topic)) as reader:

        def finished():
            for batch in reader.poll(0.05):
                rows = zip(batch.offsets, batch.keys, batch.values, batch.headers, strict=True)
                records.extend(Record(batch.partition, *row) for row in rows)
            return len(records) >= at_least and all(
                reader.position(p) >= reader.bounds(p)[1] for p in partitions
            )

        reader.start(dict.fromkeys(partitions, 0))
        wait_for(finished, timeout)
    return records


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result
