import base64
import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.readings.decoding import MAX_MESSAGE_BYTES, MAX_READINGS, Unavailable
from stream_cluster.readings.encodings import make_decoder
from stream_cluster.settings import Settings
from tests.support.registry import PUMP, avro, framed, mock_registry

READING = {"sensor": "fan-1", "temp": 20.5}
TEXT = json.dumps(READING).encode()
GOOD = {
    "json": TEXT,
    "influx": b'air,sensor=fan-1 temp=20.5,rpm=900i,mode="low",on=t 1800000000000000000',
    "avro": avro(1, PUMP, READING),
    "json-schema": framed(3, TEXT),
}


@pytest.fixture
def registry():
    with mock_registry() as server:
        yield server


@pytest.fixture
def decode(registry):
    return lambda encoding, *values: make_decoder(
        Settings(encoding=encoding, schema_registry_url=registry.url)
    )(list(values))


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


@pytest.mark.parametrize("encoding", ["json", "avro", "json-schema"])
def test_encodings_give_the_same_reading(decode, encoding):
    decoded = decode(encoding, None, GOOD[encoding])
    assert decoded.documents == list(map(json.loads, decoded.texts)) == [READING]
    assert (decoded.origins, decoded.skipped) == ([1], 1)


def test_each_influx_line_is_a_reading_in_telegrafs_shape(decode):
    decoded = decode("influx", GOOD["influx"] + b'\r\n\n# note\nair,room=a\\ b log="one\ntwo \\" 3"\n')
    assert decoded.origins == [0, 0]
    assert decoded.documents == list(map(json.loads, decoded.texts))
    assert decoded.documents == [
        {
            "fields": {"temp": 20.5, "rpm": 900, "mode": "low", "on": True},
            "name": "air",
            "tags": {"sensor": "fan-1"},
            "timestamp": 1800000000000000000,
        },
        {"fields": {"log": 'one\ntwo " 3'}, "name": "air", "tags": {"room": "a b"}},
    ]


def test_avro_references_and_logical_types(decode, registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}
    motor = record("Motor", load=price, gone="double")
    at = {"type": "long", "logicalType": "timestamp-millis"}
    registry.answers["/subjects/motor/versions/2"] = {"schema": json.dumps(motor)}
    registry.add(2, record("R", at=at, motor="Motor"), references=[{"subject": "motor", "version": 2}])
    sent = {"at": datetime(2027, 3, 4, tzinfo=UTC), "motor": {"load": Decimal("1.25"), "gone": float("nan")}}
    decoded = decode("avro", avro(2, record("R", at=at, motor=motor), sent))
    assert decoded.documents == [{"at": "2027-03-04T00:00:00Z", "motor": {"load": 1.25, "gone": None}}]


@pytest.mark.parametrize("chosen", GOOD)
def test_a_message_in_another_encoding_names_the_setting(decode, registry, chosen):
    registry.add(3, {}, schemaType="JSON")
    for other in GOOD.keys() - {chosen}:
        (letter,) = decode(chosen, GOOD[other]).dead_letters
        assert letter.reason == "wrong_encoding"
        assert f"--encoding {other}" in letter.detail


@pytest.mark.parametrize("encoding", GOOD)
@pytest.mark.parametrize(
    ("value", "named"),
    [
        (framed(9, b"\x00\x0a\x03fan"), "Protobuf with schema id 9"),
        (gzip.compress(TEXT, mtime=0), "gzip"),
        (msgspec.msgpack.encode(READING), "MessagePack"),
        (b"pump started", "plain text"),
        (b"21.5", "bare number"),
        (b"\x0a\x03fan\x11\xff\x00", "binary"),
    ],
)
def test_other_formats_are_named(decode, registry, encoding, value, named):
    registry.add(9, "", schemaType="PROTOBUF")
    (letter,) = decode(encoding, value).dead_letters
    assert named in letter.detail


@pytest.mark.parametrize(
    ("encoding", "make", "reason"),
    [
        ("influx", lambda: GOOD["influx"] + b"\nair temp=", "invalid_influx"),
        ("influx", lambda: b"# nothing", "not_a_reading"),
        ("influx", lambda: b"a b=1\n" * (MAX_READINGS + 1), "too_many_readings"),
        ("json", lambda: json.dumps([{}] * (MAX_READINGS + 1)).encode(), "too_many_readings"),
        ("json-schema", lambda: framed(1, b"[" * 100_000), "too_deep"),
        ("json-schema", lambda: framed(1, TEXT[:-1]), "invalid_json"),
        ("avro", lambda: framed(1, bytes(MAX_MESSAGE_BYTES)), "too_large"),
        ("avro", lambda: GOOD["avro"][:-1], "invalid_avro"),
        ("avro", lambda: GOOD["avro"] + b"x", "invalid_avro"),
    ],
)
def test_a_bad_message_gives_no_reading(decode, encoding, make, reason):
    decoded = decode(encoding, make(), GOOD[encoding])
    assert [letter.reason for letter in decoded.dead_letters] == [reason]
    assert decoded.origins == [1]


@pytest.mark.parametrize(
    "schema",
    [record("Link", next=["null", "Link"]), record("R", a={"type": "array", "items": "null"}), {"type": "?"}],
)
def test_a_schema_that_allows_endless_work_is_refused(decode, registry, schema):
    registry.add(2, schema)
    assert decode("avro", framed(2, b"\0")).dead_letters[0].reason == "unusable_schema"


def test_each_schema_id_is_asked_for_once(decode, registry):
    for _ in range(2):
        decoded = decode("avro", *[GOOD["avro"], framed(7, b"")] * 3)
        assert [letter.reason for letter in decoded.dead_letters] == ["unknown_schema"] * 3
    password = "Basic " + base64.b64encode(b"reader:hunter/2").decode()
    assert registry.requests == [("/schemas/ids/1", password), ("/schemas/ids/7", password)]


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_an_outage_is_no_dead_letter_and_shows_no_password(decode, registry, status):
    registry.failure = status
    with pytest.raises(Unavailable) as raised:
        decode("avro", GOOD["avro"])
    assert "hunter" not in str(raised.value)
    registry.failure = None
    assert decode("avro", GOOD["avro"]).documents == [READING]


def test_a_stopped_registry_is_an_outage():
    with mock_registry() as registry:
        decode = make_decoder(Settings(encoding="avro", schema_registry_url=registry.url))
    with pytest.raises(Unavailable, match="does not answer") as raised:
        decode([GOOD["avro"]])
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("url", [None, "u:hunter@127.0.0.1", "http://u:1/hunter@127.0.0.1"])
def test_a_missing_or_malformed_registry_url_is_refused(url):
    with pytest.raises(UserError, match="--schema-registry-url") as raised:
        make_decoder(Settings(encoding="avro", schema_registry_url=url))
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("encoding", GOOD)
def test_every_message_is_accounted_for(registry, encoding):
    good = GOOD[encoding]
    place = st.integers(0, len(good))
    damaged = st.builds(lambda at, to, new: good[:at] + new + good[to:], place, place, st.binary(max_size=6))
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    trees = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))
    bodies = st.binary() | trees.map(lambda tree: json.dumps(tree).encode())
    messages = st.none() | st.just(good) | damaged | bodies | bodies.map(lambda body: framed(1, body))
    engine = Engine(Settings(encoding=encoding, schema_registry_url=registry.url))

    @settings(max_examples=50, deadline=None, derandomize=True, database=None)
    @given(st.lists(messages, min_size=1, max_size=12))
    def check(values):
        outcome = engine.process(Batch.from_lines(list(range(len(values))), values))
        refused = [letter.index for letter in outcome.dead_letters]
        assert len({*outcome.origins}) + len(refused) + outcome.skipped == len(values)
        assert not {*outcome.origins} & {*refused}
        assert [json.loads(label)["source"]["line"] for label in outcome.labels] == list(outcome.origins)

    check()
