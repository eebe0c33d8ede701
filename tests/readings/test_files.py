import gzip
import json

import pytest

from stream_cluster.errors import UserError
from stream_cluster.readings.decoding import MAX_MESSAGE_BYTES, decode_messages
from stream_cluster.readings.files import read_file

CLEAN = "sensor,temp,pressure\n007,21.5,101325\n008,,99000.5\n"
READINGS = [
    {"sensor": "007", "temp": 21.5, "pressure": 101325},
    {"sensor": "008", "temp": None, "pressure": 99000.5},
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "readings"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        readings, problems = {}, {}
        for block in read_file(str(path), **options):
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
        CLEAN.replace("007", ",-,-\n007"),
        CLEAN.replace("21.5", "\uff12\uff11.\uff15"),
        "# exported\n// by a logger\n" + "\n".join(map(json.dumps, READINGS)),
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
        ("air,room=a temp=1,rh=2\nair,room=b temp=3,rh=4\n", "--encoding influx"),
        ("time,a\n01/02/2027,1\n", "'01/02/2027' may have its day or its month first; give --date-order"),
        ("time,a\n13/02/2027,1\n02/13/2027,1\n", "day-first, but '02/13/2027' is not"),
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


def test_negative_numbers_as_accounts_write_them(read):
    assert read("a,b,c\n(1.5),2-,3\n")[0] == {2: {"a": -1.5, "b": -2, "c": 3}}


@pytest.mark.parametrize(
    "cell",
    [
        "14/02/2027 15:04:05",
        "2/14/27 3:04:05 PM",
        "14-02-2027 15:04:05",
        "14.02.2027 15:04:05",
        "14 Feb 2027 15:04:05",
        "14-FEB-27 15:04:05",
        '"February 14, 2027 3:04:05 pm"',
        "46432.6278356481",
        "46432.62784",
    ],
)
def test_spreadsheet_dates_become_iso(read, cell):
    assert read(f"time,a\n{cell},1\n")[0][2]["time"] == "2027-02-14T15:04:05"


@pytest.mark.parametrize("day", ["2027-02-14", "14/02/2027", "46432"])
def test_a_date_column_and_a_clock_column_make_one_time(read, day):
    assert read(f"Date,Time,a\n{day},9:04,1\n")[0][2]["Time"] == "2027-02-14T09:04:00"


def test_numbers_and_versions_are_not_taken_for_dates(read):
    readings, _ = read("time,cycle_time,update_rate,fw\n46432.5,46432.62784,46432,1.2.27\n")
    assert list(readings[2].values()) == [46432.5, 46432.62784, 46432, "1.2.27"]


def test_a_late_date_or_the_user_settles_the_order_of_day_and_month(read):
    unsettled = "time,a\n" + "01/02/2027,1\n" * 25_000
    assert read(unsettled + "01/13/2027,1\n")[0][2]["time"] == "2027-01-02"
    assert read("time,a\n01/02/2027,1\n", date_order="day-first")[0][2]["time"] == "2027-02-01"


def test_an_overlong_line_is_one_bad_line(tmp_path):
    path = tmp_path / "readings"
    path.write_bytes(b'{"a":1}\n{"a":"' + b"x" * (MAX_MESSAGE_BYTES + 1_000_000) + b'"}\n{"a":3}\n')
    lines = {n: v for block in read_file(str(path)) for n, v in zip(block.numbers, block.values, strict=True)}
    decoded = decode_messages([lines[1], lines[2], lines[3]])
    assert decoded.documents == [{"a": 1}, {"a": 3}]
    assert decoded.dead_letters[0].reason == "too_large"


def test_a_campbell_logger_file(tmp_path):
    head = "TOA5,Stn,CR1000,1234,Std.32,CPU:x,555,Table1\nTIMESTAMP,AirTC,RH\nTS,Deg C,%\n,Avg,Smp\n"
    (tmp_path / "station.dat").write_text(head + "2026-03-01 00:00:00,9.3,60.1\n" * 5)
    (lines,) = read_file(str(tmp_path / "station.dat"))
    assert (lines.numbers, lines.problems) == ([5, 6, 7, 8, 9], [])
    assert json.loads(lines.values[0]) == {"TIMESTAMP": "2026-03-01T00:00:00", "AirTC": 9.3, "RH": 60.1}
