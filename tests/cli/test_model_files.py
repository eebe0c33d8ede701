import gzip
import json
from pathlib import Path

import pytest

from stream_cluster.cli import main
from stream_cluster.engine import Engine
from tests.fixtures.make_format_1 import batch, clusters

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"
MODEL = gzip.decompress((FIXTURE / "plant.model.gz").read_bytes())
READINGS = FIXTURE / "readings.jsonl"
RECORDED = json.loads((FIXTURE / "labels.json").read_text())


@pytest.fixture
def command(capfd):
    def run(*words):
        return main(list(map(str, words))), *capfd.readouterr()

    return run


def test_a_model_of_format_1_gives_the_recorded_labels(command, tmp_path):
    (tmp_path / "model").write_bytes(MODEL)
    status, labels, _ = command("label", READINGS, "--model", tmp_path / "model")
    assert (status, clusters(labels.splitlines())) == (0, RECORDED["frozen"])
    assert len({cobweb for cobweb, _ in RECORDED["frozen"]}) > 1


def test_a_journal_of_format_1_replays():
    engine = Engine.restore(None, MODEL)
    engine.replay((FIXTURE / "journal.bin").read_bytes())
    assert engine.count == RECORDED["readings_after_journal"]
    labels = engine.process(batch(READINGS.read_bytes().splitlines())).labels
    assert clusters(labels) == RECORDED["after_journal"]


def test_a_saved_model_labels_as_the_final_one_did_and_keeps_its_settings(command, tmp_path):
    model, readings = tmp_path / "saved", tmp_path / "readings.jsonl"
    readings.write_text(command("simulate", "--count=1500")[1])
    _, final, _ = command("label", readings, "--final", "--k=3", "--exclude=vib*", "--save-model", model)
    assert command("label", readings, "--model", model)[:2] == (0, final)
    assert json.loads(command("clusters", "--model", model, "--format=json")[1])["readings"] == 1500
    assert "with --k 3" in command("label", readings, "--model", model, "--k=4")[2]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "corrupt"),
        (lambda data: b"temp\n21\n", "not written by stream-cluster"),
        (lambda data: data[:5] + b"\x09" + data[6:], "upgrade stream-cluster"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(command, tmp_path, damage, message):
    (tmp_path / "model").write_bytes(damage(MODEL))
    status, labels, error = command("label", READINGS, "--model", tmp_path / "model")
    assert (status, labels) == (1, "")
    assert message in error


def test_saving_a_model_overwrites_no_other_file(command, tmp_path):
    readings = tmp_path / "readings.jsonl"
    readings.write_bytes(READINGS.read_bytes())
    assert "is not a model" in command("label", readings, "--save-model", readings)[2]
    assert readings.read_bytes() == READINGS.read_bytes()
