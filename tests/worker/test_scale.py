"""Several workers on one topic."""

import json
import random
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import chain

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions
from msgspec.structs import replace

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.messages import Batch
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.loop import Worker
from stream_cluster.worker.state import read_state
from tests.support.topics import read, wait_for, write
from tests.worker.conftest import running

one_library = pytest.mark.parametrize("library", ["confluent-kafka"])
CENTRES = {"idle": (20, 1), "busy": (60, 5), "worn": (40, 12)}


@pytest.fixture
def settings(settings, client):
    wide = replace(settings, input_topic=f"{settings.input_topic}-wide")
    ensure_topic(client, wide.input_topic, 2)
    return wide


def send(client, settings, partition, regimes, count):
    chance = random.Random(f"{partition}{regimes}{count}")
    names = chance.choices(regimes, k=count)
    values = [
        json.dumps({"temp": chance.gauss(temp, 1), "vibration": chance.gauss(vibration, 0.2)}).encode()
        for temp, vibration in map(CENTRES.get, names)
    ]
    headers = [[("regime", name.encode())] for name in names]
    write(client, settings.input_topic, values, headers=headers, partition=partition)


def ids_of_regimes(client, settings, count, skip=0):
    """Check that each reading has one label, and that a regime has one id after `skip` in each partition."""
    records = read(client, settings.output_topic, count)
    labels = [json.loads(record.value) for record in records]
    assert len({tuple(label["source"].values()) for label in labels}) == len(labels) == count
    votes = {}
    for record, label in zip(records, labels, strict=True):
        if label["source"]["offset"] >= skip:
            votes.setdefault(record.headers[0][1].decode(), Counter())[label["cobweb"]["cluster"]] += 1
    assert all(max(each.values()) > 0.95 * each.total() for each in votes.values()), votes
    return {regime: each.most_common(1)[0][0] for regime, each in votes.items()}


@contextmanager
def pair(settings):
    """The leader and its follower."""
    with ExitStack() as stack:
        workers = [stack.enter_context(running(settings)) for _ in range(2)]
        wait_for(lambda: all(each.monitor.ready and len(each.monitor.view.lag) == 1 for each in workers))
        yield sorted(workers, key=lambda each: not each.monitor.view.leading)


def test_a_follower_shares_the_ids_and_keeps_them_when_the_leader_goes(client, settings):
    with pair(settings) as (leader, follower):
        send(client, settings, 0, ["idle", "busy"], 3000)
        read(client, settings.output_topic, 3000)
        send(client, settings, 1, ["busy", "worn", "worn"], 9000)  # A backlog, of a regime that only it sees.
        ids = ids_of_regimes(client, settings, 12_000, skip=1000)
        assert len(set(ids.values()) - {None}) == 3

        wait_for(lambda: leader.monitor.view.totals.labels + follower.monitor.view.totals.labels == 12_000)
        assert (leader.monitor.view.lag.keys(), follower.monitor.view.lag.keys()) == ({0}, {1})
        assert leader.monitor.view.models["cobweb"].clusters
        assert not follower.monitor.view.models
        assert not any(follower.monitor.view.totals.events.values())

        leader.stop()
        send(client, settings, 0, list(CENTRES), 1000)
        assert ids_of_regimes(client, settings, 13_000, skip=1000) == ids
        wait_for(lambda: not leader.monitor.view.lag and follower.monitor.view.lag.keys() == {0, 1})
    events = [json.loads(each.value) for each in read(client, Topics.of(settings).events)]
    born = [e for e in events if (e["model"], e["cluster"]) == ("cobweb", ids["worn"])]
    assert born[0]["source"]["partition"] == 1


def test_samples_are_learned_once_though_both_workers_are_fenced(client, settings):
    topics = Topics.of(settings)
    with pair(settings) as workers:
        for turn in range(3):
            send(client, settings, 1, ["idle", "busy"], 200)
            read(client, settings.output_topic, 200 * (turn + 1))
            wait_for(lambda turn=turn: workers[0].monitor.view.learned == 200 * (turn + 1))
            if turn < 2:  # As a resumed zombie does.
                client.producer(f"{settings.consumer_group}.{turn}").close()
    assert all(each.monitor.view.totals.recoveries for each in workers)
    assert len(read(client, settings.output_topic)) == 600
    engine, offsets, *_ = read_state(client, topics)
    assert (engine.count, offsets) == (600, {0: 0, 1: 600})


@one_library
def test_a_join_follows_its_partition(client, settings):
    def metrics(names, value):
        rows = [{"device": f"d{n}", "metric": name, "value": value + n} for n in range(5) for name in names]
        return [json.dumps(row).encode() for row in rows]

    turns = [metrics(["temp", "rpm"], 10), metrics(["rpm"], 20), metrics(["temp"], 30)]
    with pair(settings) as (_, follower):
        for count, values in zip([10, 15], turns, strict=False):
            write(client, settings.input_topic, values, partition=1)
            read(client, settings.output_topic, count)
        follower.stop()
        wait_for(lambda: not follower.monitor.ready)
        write(client, settings.input_topic, turns[2], partition=1)
        labels = [json.loads(record.value)["reading"] for record in read(client, settings.output_topic, 20)]
    whole = Engine(settings).process(Batch.from_lines(list(range(20)), list(chain(*turns))))
    assert labels == [json.loads(label)["reading"] for label in whole.labels]
    saved = read(client, Topics.of(settings).joins)
    assert [record.key for record in saved] == [b"1/snapshot-0", b"1/journal-0", b"1/snapshot-0"]
    assert all(b"rpm" in record.value for record in saved)


def test_a_lone_worker_picks_up_new_partitions_and_sends_no_samples(client, settings):
    with running(settings):
        send(client, settings, 1, ["idle"], 100)
        read(client, settings.output_topic, 100)
        admin = AdminClient({"bootstrap.servers": settings.bootstrap_servers})
        admin.create_partitions([NewPartitions(settings.input_topic, 3)])[settings.input_topic].result()
        wait_for(lambda: client.topics()[settings.input_topic] == 3)
        send(client, settings, 2, ["idle"], 100)
        assert len(read(client, settings.output_topic, 200, timeout=30)) == 200
    topics = Topics.of(settings)
    assert read(client, topics.samples) == read(client, topics.joins) == []


@one_library
def test_frozen_workers_label_with_the_saved_model_and_leave_it_alone(client, settings):
    frozen, topics = replace(settings, frozen=True), Topics.of(settings)
    with pytest.raises(UserError, match="needs a saved model"):
        Worker(frozen).run()
    send(client, settings, 0, ["idle", "busy"], 2000)
    with running(settings):
        ids = ids_of_regimes(client, settings, 2000, skip=500)
    state = read(client, topics.state)
    with pair(frozen):
        for partition in (0, 1):
            send(client, settings, partition, ["idle", "busy"], 1000)
        assert ids_of_regimes(client, settings, 4000, skip=500) == ids
    assert read(client, topics.state) == state
    assert read(client, topics.samples) == []
