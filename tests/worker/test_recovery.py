"""One test for each step of a transaction that can go wrong."""

import signal
import time
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from stream_cluster.kafka.interface import Retriable
from stream_cluster.worker import session
from stream_cluster.worker.state import StateLog
from tests.support.topics import read, wait_for, write
from tests.worker.conftest import running
from tests.worker.test_worker import label_all, labels

one_library = pytest.mark.parametrize("library", ["confluent-kafka"])


def delete_up_to(settings, offset):
    admin = AdminClient({"bootstrap.servers": settings.bootstrap_servers})
    (deletion,) = admin.delete_records([TopicPartition(settings.input_topic, 0, offset)]).values()
    deletion.result()


def test_a_transaction_aborted_with_labels_and_state_sent_leaves_no_trace(
    client, settings, readings, expected, monkeypatch
):
    save, failures = StateLog.save, iter([False, True])

    def fail_once(self, producer, *arguments):
        written = save(self, producer, *arguments)
        if next(failures, False):
            producer.flush()
            raise Retriable("The test says so.")
        return written

    monkeypatch.setattr(StateLog, "save", fail_once)
    write(client, settings.input_topic, readings[:3000])
    with running(settings) as worker:
        read(client, settings.output_topic, 3000)
        write(client, settings.input_topic, readings[3000:])
        assert labels(client, settings, 6000) == expected
    assert worker.monitor.view.totals.recoveries >= 1


@one_library
def test_a_resumed_zombie_repeats_nothing(client, settings, readings, expected, start_process):
    write(client, settings.input_topic, readings[:2000])
    zombie = start_process()
    read(client, settings.output_topic, 2000)
    write(client, settings.input_topic, readings[2000:3000])
    zombie.send_signal(signal.SIGSTOP)
    write(client, settings.input_topic, readings[3000:4000])
    with running(settings):
        read(client, settings.output_topic, 4000)
        zombie.send_signal(signal.SIGCONT)
        for at in range(4000, 6000, 250):
            write(client, settings.input_topic, readings[at : at + 250])
        assert labels(client, settings, 6000) == expected
        assert zombie.poll() is None


def test_input_deleted_while_stopped_is_counted_once(client, settings, readings, caplog):
    label_all(client, settings, readings[:100])
    write(client, settings.input_topic, readings[100:300])
    delete_up_to(settings, 300)
    for lost in (200, 0):
        with running(settings) as worker:
            wait_for(lambda: worker.monitor.ready)
        assert worker.monitor.view.totals.lost == lost
    assert caplog.text.count("Offsets 100 to 299 of partition 0 were deleted unread") == 1


def test_input_deleted_under_a_running_worker_is_counted(client, settings, readings, monkeypatch, caplog):
    label_all(client, settings, readings[:100])
    write(client, settings.input_topic, readings[100:300])
    reader = type(client).reader

    def overtaken_reader(self, topic, group=None):
        opened = reader(self, topic, group)
        if topic == settings.input_topic:
            start = opened.start
            opened.start = lambda offsets: (delete_up_to(settings, 250), start(offsets))
        return opened

    monkeypatch.setattr(type(client), "reader", overtaken_reader)
    with running(settings) as worker:
        assert len(read(client, settings.output_topic, 150)) == 150
    assert worker.monitor.view.totals.lost == 150
    assert "Offsets 100 to 249 of partition 0 were deleted unread" in caplog.text


def test_gaps_left_by_aborted_input_are_no_loss(client, settings, readings, topic):
    with closing(client.producer(topic)) as producer:
        producer.begin()
        producer.send(settings.input_topic, readings[:50])
        producer.flush()
    write(client, settings.input_topic, readings[50:100])
    with running(settings) as worker:
        assert len(read(client, settings.output_topic, 50)) == 50
    assert worker.monitor.view.totals.lost == 0


@one_library
def test_a_slow_output_holds_back_the_input(client, settings, readings, monkeypatch):
    write(client, settings.input_topic, readings * 5)
    with closing(client.producer()) as producer:
        kind = type(producer)
    commit, ends = kind.commit, [0]

    def slow_commit(self, topic, offsets, assignment):
        time.sleep(0.2)
        commit(self, topic, offsets, assignment)
        ends.append(offsets[0].offset)

    monkeypatch.setattr(kind, "commit", slow_commit)
    monkeypatch.setattr(session, "SLOW_TRANSACTION_SECONDS", 0.1)
    with running(settings):
        read(client, settings.output_topic, 30_000)
    # The least size of a transaction, and one poll more.
    assert max(map(int.__sub__, ends[1:], ends)) < 9000
