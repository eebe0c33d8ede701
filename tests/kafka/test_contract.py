"""What both adapters must do, on a real broker."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stream_cluster.errors import UserError
from stream_cluster.kafka import connect
from stream_cluster.kafka.interface import Committed, Refused, Retriable
from stream_cluster.kafka.topics import ensure_topic, require_topic
from stream_cluster.settings import Settings
from tests.support.broker import free_port
from tests.support.topics import read, wait_for, write


@pytest.fixture
def member(client, topic):
    ensure_topic(client, topic)
    with closing(client.join(topic, topic)) as membership:
        yield membership


def committed(client, topic):
    with closing(client.reader(topic, group=topic)) as reader:
        return reader.committed([0])


def test_a_topic_is_created_once_and_keeps_its_partitions(client, topic):
    assert ensure_topic(client, topic, 3) == 3
    client.create_topic(topic, 5, {})
    assert require_topic(client, topic) == 3
    with pytest.raises(UserError, match=f"does not exist. Did you mean '{topic}'"):
        require_topic(client, topic + "s")
    with pytest.raises(Refused, match="no spaces"):
        ensure_topic(client, "no spaces")


def test_a_missing_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    with ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(connect(Settings(bootstrap_servers=address, client=name)).topics)
            for name in ("confluent-kafka", "kafka-python")
        ]
    for call in calls:
        with pytest.raises(Retriable, match=f"No Kafka broker answers at {address}"):
            call.result()


def test_columns_come_back_as_sent(client, topic):
    ensure_topic(client, topic, 2)
    write(client, topic, [b"a", b""], keys=[b"k", None], headers=[[("h", b"\xff")], None], partition=1)
    assert read(client, topic, 2) == [(1, 0, b"k", b"a", [("h", b"\xff")]), (1, 1, None, b"", None)]


def test_keys_are_placed_by_murmur2(client, topic):
    from kafka.partitioner import murmur2

    ensure_topic(client, topic, 5)
    keys = [b"pump-%d" % n for n in range(30)]
    write(client, topic, keys, keys=keys)
    placed = {record.key: record.partition for record in read(client, topic, 30)}
    assert placed == {key: (murmur2(key) & 0x7FFFFFFF) % 5 for key in keys}


def test_a_message_that_the_topic_rejects_is_reported(client, topic):
    ensure_topic(client, topic, 1, {"max.message.bytes": "100"})
    with pytest.raises(Refused, match=topic):
        write(client, topic, [bytes(range(256))])


def test_messages_and_offsets_commit_together_or_not_at_all(client, topic, member):
    assignment = wait_for(member.poll)
    assert assignment.partitions == {0}
    assert committed(client, topic) == {}
    with closing(client.producer(topic)) as producer:
        producer.begin()
        producer.send(topic, [b"kept"])
        producer.commit(topic, {0: Committed(7, "note")}, assignment)
        producer.begin()
        producer.send(topic, [b"aborted"])
        producer.flush()
    assert [record.value for record in read(client, topic, 1)] == [b"kept"]
    assert committed(client, topic) == {0: (7, "note")}


def test_a_new_producer_fences_the_old_and_aborts_its_transaction(client, topic, member):
    assignment = wait_for(member.poll)
    with closing(client.producer(topic)) as zombie:
        zombie.begin()
        zombie.send(topic, [b"zombie"])
        zombie.flush()
        client.producer(topic).close()
        write(client, topic, [b"after"])
        assert [record.value for record in read(client, topic, 1, timeout=5)] == [b"after"]
        with pytest.raises(Retriable):
            zombie.commit(topic, {0: Committed(1, "")}, assignment)
    assert committed(client, topic) == {}


def test_an_assignment_from_before_a_rebalance_cannot_commit(client, topic, member):
    old = wait_for(member.poll)
    with closing(client.join(topic, topic)) as other, ThreadPoolExecutor() as pool:
        joined = pool.submit(wait_for, other.poll)
        new = wait_for(lambda: (now := member.poll()) is not old and now)
        assert new.partitions ^ joined.result().partitions == {0}
        with closing(client.producer(topic)) as producer:
            producer.begin()
            producer.send(topic, [b"stale"])
            with pytest.raises(Retriable):
                producer.commit(topic, {0: Committed(1, "")}, old)
    assert read(client, topic) == []
