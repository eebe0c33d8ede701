import json
import subprocess
import time
from contextlib import closing
from itertools import pairwise
from urllib.request import urlopen

import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from stream_cluster.errors import UserError
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.server import serve_metrics
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.loop import Worker
from tests.support.broker import LocalBroker
from tests.support.topics import read, wait_for, write
from tests.worker.conftest import COMMAND, running, verdicts

one_library = pytest.mark.parametrize("library", ["confluent-kafka"])


def labels(client, settings, count):
    return verdicts(record.value for record in read(client, settings.output_topic, count))


def label_all(client, settings, values):
    write(client, settings.input_topic, values)
    with running(settings) as worker:
        wait_for(lambda: worker.monitor.view.totals.messages >= len(values))


def test_a_restart_half_way_gives_the_labels_of_the_label_command(
    client, settings, readings, expected, start_process
):
    write(client, settings.input_topic, readings[:3000])
    first = start_process()
    read(client, settings.output_topic, 3000)
    first.terminate()
    assert first.wait(10) == 0
    write(client, settings.input_topic, readings[3000:])
    with running(settings):
        assert labels(client, settings, 6000) == expected


def test_repeated_kills_change_no_label(client, library, settings, readings, expected, start_process):
    cuts = [0, 2000, 4000, 6000] if library == "confluent-kafka" else [0, 6000]
    with closing(client.producer()) as producer:
        for start, stop in pairwise(cuts):
            process = start_process()
            write(client, settings.input_topic, readings[start : start + 500])
            read(client, settings.output_topic, start + 500)
            # A trickle, so that the kill finds a journal and an open transaction.
            for at in range(start + 500, stop, 20):
                producer.send(settings.input_topic, readings[at : at + 20])
                time.sleep(0.005)
                if at == start + 1500:
                    process.kill()
            producer.flush()
    with running(settings):
        assert labels(client, settings, 6000) == expected


def test_a_second_worker_stands_by_and_then_takes_over(client, settings, readings, expected):
    write(client, settings.input_topic, readings[:2000])
    with running(settings) as first:
        read(client, settings.output_topic, 2000)
        with running(settings) as second:
            wait_for(lambda: not first.monitor.view.leading)
            write(client, settings.input_topic, readings[2000:4000])
            read(client, settings.output_topic, 4000)
            (leader,) = [worker for worker in (first, second) if worker.monitor.view.leading]
            leader.stop()
            wait_for(lambda: not leader.monitor.view.leading)
            write(client, settings.input_topic, readings[4000:])
            assert labels(client, settings, 6000) == expected


def test_a_fenced_transaction_rewinds_the_model(client, settings, readings, expected):
    write(client, settings.input_topic, readings[:3000])
    with running(settings) as worker:
        read(client, settings.output_topic, 3000)
        client.producer(f"{settings.consumer_group}.0").close()
        write(client, settings.input_topic, readings[3000:])
        assert labels(client, settings, 6000) == expected
    assert worker.monitor.view.totals.recoveries >= 1


@one_library
def test_workers_on_both_clients_outlast_a_broker_restart(broker, client, settings, readings, expected):
    if not isinstance(broker, LocalBroker):
        pytest.skip("only a broker that the tests started from its jars can be restarted")
    other = replace(settings, client="kafka-python", output_topic=settings.output_topic + "2")
    write(client, settings.input_topic, readings[:2000])
    with running(settings), running(other):
        for each in (settings, other):
            read(client, each.output_topic, 2000)
        write(client, settings.input_topic, readings[2000:4000])
        broker.stop()
        broker.start()
        write(client, settings.input_topic, readings[4000:])
        assert labels(client, settings, 6000) == labels(client, other, 6000) == expected


def test_labels_keep_key_headers_and_partition_and_bad_messages_are_set_aside(client, settings, readings):
    settings = replace(settings, input_topic=settings.input_topic + "-wide")
    ensure_topic(client, settings.input_topic, 3)
    ensure_topic(client, settings.output_topic, 2)
    headers = [[("trace", b"1")], [("trace", b"2")]]
    write(
        client,
        settings.input_topic,
        [b"\xff{", readings[0]],
        keys=[b"bad", b"good"],
        headers=headers,
        partition=2,
    )
    write(client, settings.input_topic, [readings[1]], partition=1)
    with running(settings):
        even, odd = sorted(read(client, settings.output_topic, 2))
        (letter,) = read(client, f"{settings.output_topic}.dead-letters", 1)
    assert (even.partition, even.key, even.headers, odd.partition) == (0, b"good", [("trace", b"2")], 1)
    assert json.loads(even.value)["source"] == {"topic": settings.input_topic, "partition": 2, "offset": 1}
    assert (letter.key, letter.value) == (b"bad", b"\xff{")
    facts = {name.removeprefix("stream-cluster."): value.decode() for name, value in letter.headers}
    assert facts.pop("reason")
    assert facts.pop("detail")
    assert facts == {"trace": "1", "topic": settings.input_topic, "partition": "2", "offset": "0"}


@one_library
def test_metrics_events_and_tail_show_the_work(client, settings, readings, caplog):
    caplog.set_level("INFO", "stream_cluster.worker")
    write(client, settings.input_topic, [*readings, b"{"])
    with running(settings) as worker, serve_metrics(lambda: worker.monitor.view, "127.0.0.1", 0) as url:
        wait_for(lambda: worker.monitor.view.totals.messages == 6001)
        with urlopen(url) as response:
            families = list(text_string_to_metric_families(response.read().decode()))

    def values(name, **wanted):
        samples = [s for family in families for s in family.samples if s.name == f"stream_cluster_{name}"]
        return [sample.value for sample in samples if wanted.items() <= sample.labels.items()]

    assert values("labels_total") == values("readings_learned") == [6000]
    assert values("dead_letters_total", reason="invalid_json") == values("leader") == values("ready") == [1]
    assert sum(values("dead_letters_total")) == 1
    assert values("worker_info", group=settings.consumer_group, input_topic=settings.input_topic) == [1]
    assert values("latency_seconds_count") == [6001]
    assert values("lag_messages", partition="0") == [0]
    assert values("category_utility")[0] > 0
    for model in ("cobweb", "kmeans"):
        assert [len(values("cluster_size", model=model))] == values("clusters", model=model) != [0]
        assert len(values("cluster_drift_spreads", model=model)) == values("clusters", model=model)[0]
        assert 0 < values("share_drift_ratio", model=model)[0] < 1
    records = [json.loads(record.value) for record in read(client, settings.output_topic, 6000)]
    events = read(client, f"{settings.output_topic}.events", 1)
    assert len(events) == sum(values("events_total")) == sum(" cluster " in line for line in caplog.messages)
    for model in ("cobweb", "kmeans"):
        assert values("outliers_total", model=model) == [sum(r[model]["outlier"] for r in records)] != [0]
        kinds = [json.loads(event.value)["kind"] for event in events if event.key == model.encode()]
        assert values("events_total", model=model, kind="born") == [kinds.count("born")] != [0]

    flags = ["--bootstrap-servers", settings.bootstrap_servers, "--output-topic", settings.output_topic]
    lines = subprocess.check_output([*COMMAND, "tail", *flags, "--from-beginning", "--count=3"], timeout=30)
    assert [json.loads(line)["source"]["offset"] for line in lines.splitlines()] == [0, 1, 2]
    tail = [*COMMAND, "tail", *flags, "--events", "--from-beginning", "--count=1"]
    assert json.loads(subprocess.check_output(tail, timeout=30)) == json.loads(events[0].value)


@one_library
def test_a_group_whose_offsets_expired_goes_on_from_the_model(client, settings, readings, expected):
    label_all(client, settings, readings[:3000])
    admin = AdminClient({"bootstrap.servers": settings.bootstrap_servers})
    admin.delete_consumer_groups([settings.consumer_group])[settings.consumer_group].result()
    label_all(client, settings, readings[3000:])
    assert labels(client, settings, 6000) == expected


@one_library
def test_a_lost_model_stops_the_worker(client, settings, readings):
    label_all(client, settings, readings[:10])
    state = Topics.of(settings).state
    admin = AdminClient({"bootstrap.servers": settings.bootstrap_servers})
    admin.delete_topics([state])[state].result()
    wait_for(lambda: state not in client.topics())
    with pytest.raises(UserError, match="its model is gone"):
        Worker(settings).run()


def test_a_wrong_input_topic_is_refused(client, settings):
    with pytest.raises(UserError, match="'no-such-readings' does not exist"):
        Worker(replace(settings, input_topic="no-such-readings")).run()
    assert settings.output_topic not in client.topics()
    with pytest.raises(UserError, match="cannot be the input"):
        Worker(replace(settings, input_topic=settings.output_topic))
