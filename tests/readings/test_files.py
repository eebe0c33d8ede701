import gzip
import json

import pytest

from stream_cluster.errors import UserError
from stream_cluster.readings.files import read_file

CLEAN = "sensor,temp,pressure\n007,21.5,101325\n008,,99000.5\n"
READINGS = [
    {"sensor": "007", "temp": 21.5, "pressure": 101325},
    {"sensor": "008", "temp": None, "pressure": 99000.5},
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "readings"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        readings, problems = {}, {}
        for block in read_file(str(path)):
            readings.update(zip(block.numbers, map(json.loads, block.values), strict=True))
            problems.update(block.problems)
        return readings, problems

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("101325", "101.325"),
        CLEAN.replace("101325", '"101,325"'),
        CLEAN.replace("21.5", '"21,5"').replace("99000.5", '"99000,5"'),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("008", "# restarted\nsensor,temp,pressure\n008"),
        "Pump log\n\n" + CLEAN,
        CLEAN.replace("007", ",°C,Pa\n007"),
        CLEAN + "Total,,200325.5\n",
        "Pump log,,\nExported,today,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff\n" + "\r\n\r\n".join(map(json.dumps, READINGS)),
    ],
)
def test_files_as_people_save_them_give_the_same_readings(read, content):
    readings, problems = read(content)
    assert list(readings.values()) == READINGS
    assert not problems


def test_a_bad_row_is_named_and_the_rest_are_read(read):
    readings, problems = read(b'a,b\n1,2\n3\n4,"two\nlines"\n5,\xff\n6,7,8\n9,10\n11,"cut')
    assert readings == {2: {"a": 1, "b": 2}, 4: {"a": 4, "b": "two\nlines"}, 8: {"a": 9, "b": 10}}
    assert list(problems) == [3, 6, 7, 9]


@pytest.mark.parametrize(("header", "row"), [("a,b\r\n", "%d,0.5\r\n"), ("\r\n", '{"a":%d,"b":0.5}\r\n')])
def test_line_numbers_hold_across_a_long_file(read, header, row):
    readings, _ = read(header + "".join(row % line for line in range(2, 60_000)))
    assert readings == {line: {"a": line, "b": 0.5} for line in range(2, 60_000)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "header row"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ('a,b\n"1,234",2\n', "decimals or thousands"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (json.dumps(READINGS, indent=2), "one line"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "ended before"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)
