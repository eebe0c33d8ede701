"""No message stops the worker."""

import json
import os
from contextlib import closing

import confluent_kafka
import kafka
import pytest
from msgspec.structs import replace

from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.worker.fitting import SHORTENED_HEADER, Columns, drop_bulk, fit
from tests.support.registry import PUMP, avro, framed, mock_registry
from tests.support.topics import read, wait_for, write
from tests.worker.conftest import running

CODECS = ["gzip", "snappy", "lz4", "zstd"]


class NotUtf8(str):
    def encode(self, *arguments):
        return b"\xff" * len(self)


def noise(size):
    return os.urandom(size // 2).hex().encode()


def test_every_codec_and_any_header_name_is_read(client, settings):
    topic, servers = settings.input_topic, settings.bootstrap_servers
    value = json.dumps({"temp": 1, "note": "compressible " * 50}).encode()
    for codec in CODECS:
        producer = confluent_kafka.Producer({"bootstrap.servers": servers, "compression.type": codec})
        producer.produce(topic, value, codec)
        assert not producer.flush(10)
        with closing(kafka.KafkaProducer(bootstrap_servers=servers, compression_type=codec)) as producer:
            for name in ("before", NotUtf8("xx"), "after"):
                producer.send(topic, value, codec.encode(), [(name, b"1")])
            producer.flush()
    with running(settings):
        labels = read(client, settings.output_topic, 16, timeout=20)
    assert [label.key.decode() for label in labels] == [codec for codec in CODECS for _ in range(4)]
    assert all(json.loads(label.value)["reading"] == json.loads(value) for label in labels)
    odd = [("\ufffd\ufffd", b"1")]
    if settings.client == "confluent-kafka":
        odd = [("stream-cluster.unreadable-headers", b"a name is not UTF-8")]
    assert [label.headers for label in labels] == [None, [("before", b"1")], odd, [("after", b"1")]] * 4


def test_what_a_topic_would_refuse_is_shortened(client, settings):
    settings = replace(settings, input_topic=settings.input_topic + "-roomy")
    dead_letters = f"{settings.output_topic}.dead-letters"
    ensure_topic(client, settings.input_topic, 1, {"max.message.bytes": str(8 << 20)})
    ensure_topic(client, settings.output_topic)
    ensure_topic(client, dead_letters, 1, {"max.message.bytes": "50000"})
    big, small = noise(1_500_000), b'{"temp": 1}'
    values = [b'{"note": "%s"}' % big, small, small, small, big, b"{", b"{"]
    keys = [b"k", big, b"k", b"k", b"k", big, b"k"]
    headers = [[("h", b"1")], None, [("h", big)], None, [("h", b"1")], None, [("h", big)]]
    write(client, settings.input_topic, values, keys=keys, headers=headers)
    write(client, settings.input_topic, [noise(2000) for _ in range(200)])  # Too much for one batch.
    with running(settings):
        labels = read(client, settings.output_topic, 4, timeout=20)
        letters = read(client, dead_letters, 203, timeout=20)[:3]
    notes = [dict(record.headers or ()).get(SHORTENED_HEADER) for record in labels + letters]
    assert notes == [b"value", b"key", b"headers", None, b"value", b"key", b"headers"]
    records = [json.loads(label.value) for label in labels]
    assert [record["source"]["offset"] for record in records] == [0, 1, 2, 3]
    assert [record["reading"] for record in records] == [None, *[{"temp": 1}] * 3]
    assert records[0]["shortened"] == ["reading"]
    assert [dict(letter.headers)["stream-cluster.offset"] for letter in letters] == [b"4", b"5", b"6"]
    assert len(letters[0].value) > 40_000
    assert big.startswith(letters[0].value)


def test_a_large_key_is_not_copied_to_each_of_many_labels():
    labels = Columns([b"{}"] * 1001, [bytes(500_000)] * 1001, None)
    fitted = fit(labels, 1_000_000, drop_bulk, [0] * 1000 + [1])
    assert list(map(len, fitted.keys)) == [256] * 1000 + [500_000]


@pytest.mark.parametrize("library", ["confluent-kafka"])
def test_a_registry_outage_is_waited_out_and_failure_is_said_once(client, settings, caplog):
    with mock_registry() as registry:
        settings = replace(settings, encoding="avro", schema_registry_url=registry.url)
        registry.failure = 503
        write(client, settings.input_topic, [avro(1, PUMP, {"sensor": "a", "temp": 2.0})])
        with running(settings) as worker:
            wait_for(lambda: worker.monitor.view.totals.recoveries)
            registry.failure = None
            (label,) = read(client, settings.output_topic, 1)
            for total in (51, 101):
                write(client, settings.input_topic, [framed(8, b"")] * 50)
                wait_for(lambda total=total: worker.monitor.view.totals.messages == total)
            totals = worker.monitor.view.totals
    assert json.loads(label.value)["reading"] == {"sensor": "a", "temp": 2.0}
    assert totals.dead_letters["unknown_schema"] == sum(totals.dead_letters.values()) == 100
    assert totals.failing_share > 0.95
    (line,) = [line for line in caplog.messages if "Nearly all" in line]
    assert "no schema with id 8" in line
    assert "HTTP 503" in caplog.text
    assert "hunter" not in caplog.text
