import csv
import json
import signal
import subprocess
import sys

import pytest

from stream_cluster.cli import COMMANDS, main
from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from tests.support.topics import read

COMMAND = [sys.executable, "-m", "stream_cluster"]


@pytest.fixture
def command(capsys):
    def command(*words):
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return command


@pytest.fixture
def spreadsheet(tmp_path):
    readings = [json.loads(value) for value in Plant().take(1500).values]
    with (tmp_path / "plant.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(readings[0]))
        writer.writeheader()
        writer.writerows(readings)
    return tmp_path / "plant.csv"


def verdicts(records):
    return [(record["sensor"], record["time"], record["cobweb"], record["kmeans"]) for record in records]


def test_csv_and_json_lines_give_the_same_labels(command, spreadsheet, tmp_path):
    (tmp_path / "plant.jsonl").write_bytes(b"\n".join(Plant().take(1500).values))
    status, from_csv, _ = command("label", spreadsheet, "--k", 2)
    assert status == 0
    assert verdicts(from_csv) == verdicts(command("label", tmp_path / "plant.jsonl", "--k", 2)[1])
    assert [record["source"] for record in from_csv] == [{"line": line} for line in range(2, 1502)]
    assert len({record["kmeans"]["cluster"] for record in from_csv[-300:]}) == 2


def test_a_bad_line_is_named_and_fails_the_command(command, tmp_path):
    (tmp_path / "in").write_text('{"a": 1}\n\n{"a": \n{"a": NaN}\n')
    status, records, errors = command("label", tmp_path / "in")
    assert status == 1
    assert [record["source"]["line"] for record in records] == [1, 4]
    assert "line 3: not JSON" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["label", "absent.csv"], "cannot read absent.csv: No such file"),
        (["publish", "absent.csv"], "give --input-topic"),
        (["simulate", "--count", 0], "--count must be"),
        (["simulate", "--rate", 0], "above zero"),
    ],
)
def test_a_mistake_gets_one_line(command, words, message):
    status, _, errors = command(*words)
    assert status == 1
    assert message in errors
    assert errors.count("\n") == 1


def test_simulate_writes_the_truth_apart(command, tmp_path):
    status, readings, _ = command("simulate", "--count", 50, "--seed", 3, "--truth", tmp_path / "truth")
    expected = Plant(seed=3, story=50).take(50)
    assert status == 0
    assert readings == [json.loads(value) for value in expected.values]
    assert (tmp_path / "truth").read_text().splitlines() == expected.truth


def test_published_messages_get_the_labels_of_their_file(
    command, spreadsheet, broker, client, library, topic
):
    flags = ["--bootstrap-servers", broker.address, "--input-topic", topic, "--client", library]
    assert command("publish", spreadsheet, *flags)[0] == 0
    _, offsets, keys, values, headers = map(list, zip(*read(client, topic), strict=True))
    outcome = Engine(Settings()).process(Batch(topic, 0, offsets, values, keys, headers, [1] * len(keys)))
    assert keys == Plant().take(1500).keys
    assert verdicts(map(json.loads, outcome.labels)) == verdicts(command("label", spreadsheet)[1])


def test_simulate_sends_to_a_topic(command, broker, client, library, topic):
    flags = ["--bootstrap-servers", broker.address, "--input-topic", topic, "--client", library]
    assert command("simulate", "--count", 200, *flags)[:2] == (0, [])
    assert [record.value for record in read(client, topic)] == Plant(story=200).take(200).values


def test_label_answers_a_pipe_that_stays_open():
    with subprocess.Popen([*COMMAND, "label", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"temp": 21.5}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["reading"] == {"temp": 21.5}
    assert process.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGPIPE, signal.SIGINT])
def test_a_closed_pipe_or_ctrl_c_ends_quietly(ending):
    def allow_ctrl_c():  # A shell's background job would pass on an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "simulate"], preexec_fn=allow_ctrl_c, **pipes) as process:
        process.stdout.readline()
        if ending == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(ending)
        assert process.wait(30) == 128 + ending
        assert process.stderr.read() == b""


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_heavy(name):
    words = [sys.executable, "-X", "importtime", "-m", "stream_cluster", name, "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert f"stream-cluster {name}" in result.stdout
    assert not imported & {"numpy", "numba", "river", "kafka", "confluent_kafka"}


def test_label_writes_events_but_not_over_its_input(command, spreadsheet, tmp_path):
    status, labels, _ = command("label", spreadsheet, "--events", tmp_path / "events", "--half-life", "1 min")
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    times = {label["source"]["line"]: label["time"] for label in labels}
    assert status == 0
    assert {event["model"] for event in events} == {"cobweb", "kmeans"}
    assert all(event["time"] == times[event["source"]["line"]] for event in events)
    before = spreadsheet.read_bytes()
    assert "overwrite" in command("label", spreadsheet, "--events", spreadsheet)[2]
    assert spreadsheet.read_bytes() == before


@pytest.mark.parametrize("count", [5, 500])
def test_a_duration_needs_a_file_with_times(command, tmp_path, count):
    (tmp_path / "plain.jsonl").write_text('{"temp": 1.5}\n' * count)
    status, _, err = command("label", tmp_path / "plain.jsonl", "--half-life", "8h")
    assert status == 1
    assert "no time" in err
