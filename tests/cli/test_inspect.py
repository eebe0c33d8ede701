import json

import pytest

from stream_cluster.cli import main

READING = {"device": "oven-2", "temp": 181.5, "door": "shut", "seq": 7, "rssi": -70, "gap": None}


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(*flags, reading=READING):
        (tmp_path / "in.jsonl").write_text(json.dumps(reading))
        assert main(["inspect", str(tmp_path / "in.jsonl"), *flags]) == 0
        return capsys.readouterr().out

    return run


def test_one_message_is_enough(inspect):
    roles = json.loads(inspect("--json"))
    assert roles["features"] == {"temp": "numeric", "door": "nominal"}
    assert roles["ignored"].keys() == {"device", "seq", "rssi", "gap"}


def test_settings_override_the_rules(inspect):
    flags = [
        "--json",
        "--include",
        "rssi",
        "--exclude",
        "d*r",
        "--kind",
        "temp=nominal",
        "--kind",
        "seq=numeric",
    ]
    assert json.loads(inspect(*flags))["features"] == {"rssi": "numeric", "temp": "nominal", "seq": "numeric"}


@pytest.mark.parametrize("reading", [READING | {'a"\x1b': 1}, {"device": "d", "metric": "t", "value": 1}])
def test_the_printed_settings_give_the_same_features(inspect, tmp_path, reading):
    report = inspect(reading=reading)
    assert "\x1b" not in report
    (tmp_path / "roles.toml").write_text(report[report.index("# To fix") :])
    fixed = inspect("--json", "--config", str(tmp_path / "roles.toml"), reading=reading)
    assert json.loads(fixed)["features"] == json.loads(inspect("--json", reading=reading))["features"]
