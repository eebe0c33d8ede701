import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_cluster.messages import Batch
from stream_cluster.readings.reader import read_batch
from stream_cluster.readings.times import to_iso
from stream_cluster.readings.values import as_list
from stream_cluster.settings import Settings


def read(*messages, key=None):
    values = [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    batch = Batch.from_lines(list(range(len(values))), values)
    batch.keys = [key] * len(values)
    return read_batch(batch)


def columns(*messages):
    [table] = read(*messages).tables
    return {name: as_list(column) for name, column in table.columns.items()}


def test_nested_fields_get_dotted_paths():
    assert columns(
        {"motor": {"temp": 1}, "phases": [2, 3], "wave": [0] * 99}, {"motor.temp": 4, "motor": "off"}
    ) == {
        "motor.temp": [1, 4],
        "motor": [None, "off"],
        "phases.0": [2, None],
        "phases.1": [3, None],
    }


def test_numbers_that_json_lacks_are_missing_and_the_reading_stays_json():
    message = b'{"a": NaN, "b": -Infinity, "c": 1e999, "d": 1%s, "e": 2}' % (b"0" * 400)
    assert columns(message) == {"a": [None], "b": [None], "c": [None], "d": [None], "e": [2]}
    assert json.loads(read(message).texts[0])["a"] is None


def test_a_message_gives_several_readings_or_none():
    result = read([{"a": 1}, {"a": 2}], None, {"a": 3})
    assert list(result.origins) == [0, 0, 2]
    assert [json.loads(text)["a"] for text in result.texts] == [1, 2, 3]
    assert result.skipped == 1


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "invalid_json"),
        (b'{"a": "\xff"}', "invalid_json"),
        (b'{"a": "\\ud800"}', "invalid_json"),
        (21.5, "not_a_reading"),
        ([], "not_a_reading"),
        (b" " * (9 << 20), "too_large"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, "too_deep"),
        (b"[" * 100_000, "too_deep"),
        ({str(i): i for i in range(1025)}, "too_many_fields"),
        ({"a" * 257: 1}, "name_too_long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_and_its_neighbours_are_read(message, reason):
    result = read({"a": 1}, message, {"a": 2})
    assert [(letter.index, letter.reason) for letter in result.dead_letters] == [(1, reason)]
    assert list(result.origins) == [0, 2]
    assert sum(map(len, result.tables)) == 2


def test_the_field_limit_is_for_one_reading_not_for_a_batch():
    result = read(*({f"field{i}": i} for i in range(3000)))
    assert not result.dead_letters
    assert sum(map(len, result.tables)) == 3000


def test_the_sensor_is_in_the_body_or_else_the_key():
    messages = [{"deviceId": 2**63 + 1}, {"sensor": "00417"}, {"machine": 7.0}, {"sensor": ""}]
    assert read(*messages, key=b"k").tables[0].sensors == [str(2**63 + 1), "00417", "7", "k"]


@pytest.mark.parametrize(
    "spelling",
    [
        "2027-01-02T09:14:07.311Z",
        "2027-01-02T09:14:07.311999907Z",
        "2027-01-02 10:14:07.311+01:00",
        "2027-01-02 09:14:07.311",
        "2027-01-02 09:14:07.311 UTC",
        "2027/1/2 9:14:07.311",
        "02.01.2027 09:14:07,311",
        1798881247.311,
        1798881247311,
        "1798881247311",
        1798881247311000,
        1798881247311000000,
    ],
)
def test_time_spellings_agree(spelling):
    for neighbour in (spelling, "never"):
        [table] = read({"ts": spelling}, {"ts": neighbour}).tables
        assert to_iso(table.times)[0] == "2027-01-02T09:14:07.311Z"


@pytest.mark.parametrize("spelling", ["01/02/2027 09:14", "09:14:07", 12.5, True, "2027-13-45"])
def test_a_time_is_not_guessed(spelling):
    assert to_iso(read({"ts": spelling}).tables[0].times) == [None]


SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**70), 2**70), st.floats(-1e9, 1e9), st.text("a 1.", max_size=3)
)
KEYS = st.sampled_from(["a", "b", "a.b", "0", "sensor", "time", "value", 'q"', ""])
MEMBERS = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(KEYS, MEMBERS, max_size=4), st.dictionaries(KEYS, MEMBERS, max_size=1))
def test_a_batch_of_like_messages_reads_as_its_messages_do_alone(usual, change):
    def rows(values):
        return [
            (
                sensor,
                {
                    name: cell
                    for name, column in table.columns.items()
                    if (cell := as_list(column)[row]) is not None
                },
            )
            for table in read_batch(Batch.from_lines(list(range(len(values))), values)).tables
            for row, sensor in enumerate(table.sensors)
        ]

    first, last = json.dumps(usual).encode(), json.dumps(usual | change).encode()
    assert rows([first] * 70 + [last]) == rows([first]) * 70 + rows([last])


def test_an_epoch_time_sent_as_text_is_no_date():
    (table,) = read({"time": "1801011210123", "temp": 1}).tables
    assert table.times.tolist() == [1801011210.123]


def test_of_two_fields_given_as_times_the_better_named_one_counts():
    message = json.dumps({"Time": "2026-03-01T00:00:00Z", "Since": "2025-01-01T00:00:00Z"}).encode()
    given = Settings(kind={"Since": "time", "Time": "time"})
    (table,) = read_batch(Batch.from_lines([1], [message]), settings=given).tables
    assert to_iso(table.times) == ["2026-03-01T00:00:00.000Z"]
