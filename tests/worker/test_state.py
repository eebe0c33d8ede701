from contextlib import closing

import msgspec
import pytest

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.messages import Batch
from stream_cluster.worker import logbook
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.loop import Worker
from stream_cluster.worker.state import StateLog, read_state
from tests.support.topics import read, write


@pytest.fixture
def topics(client, settings):
    topics = Topics.of(settings)
    topics.prepare(client)
    return topics


def save(client, topics, settings, readings, sizes):
    """Label batches of these sizes, save after each, and return the engine."""
    engine, log, at = Engine(settings), StateLog(topics), 0
    with closing(client.producer()) as producer:
        for size in sizes:
            nothing = [None] * size
            values, offsets = readings[at : at + size], list(range(at, at + size))
            outcome = engine.process(Batch(topics.input, 0, offsets, values, nothing, nothing, [-1] * size))
            at += size
            log.save(producer, engine, [outcome.readings], {0: at}, 0)
        producer.flush()
    return engine


def test_a_slow_stream_writes_a_journal_and_reuses_its_keys(client, topics, settings, readings, monkeypatch):
    monkeypatch.setattr(logbook, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(logbook, "MAX_JOURNAL_RECORDS", 10)
    engine = save(client, topics, settings, readings, [2000] + [1] * 28)
    keys = [record.key for record in read(client, topics.state)]
    assert keys.count(b"snapshot-0") == keys.count(b"snapshot-1") == keys.count(b"journal-0") == 3
    assert keys[-1] == b"journal-5"

    restored = read_state(client, topics, settings)
    assert restored.offsets == {0: 2028}
    assert restored.engine.snapshot() == engine.snapshot()


def test_an_empty_topic_holds_no_state(client, topics, settings):
    assert read_state(client, topics, settings) is None


@pytest.mark.parametrize("library", ["confluent-kafka"])
@pytest.mark.parametrize("key", [b"snapshot-0", b"journal-0", b"journal-3", b"stranger"])
def test_damaged_state_is_refused(client, topics, settings, readings, key):
    save(client, topics, settings, readings, [100])
    write(client, topics.state, [b"junk"], keys=[key])
    with pytest.raises(UserError, match="Cannot restore the model"):
        read_state(client, topics, settings)


@pytest.mark.parametrize("library", ["confluent-kafka"])
def test_a_model_does_not_learn_from_another_topic_by_mistake(client, topics, settings, readings):
    save(client, topics, settings, readings, [100])
    ensure_topic(client, other := f"{topics.input}-other")
    with pytest.raises(UserError, match=f"learned from '{topics.input}', not"):
        Worker(msgspec.structs.replace(settings, input_topic=other)).run()
