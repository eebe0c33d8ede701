"""What can be checked of the dashboard and alerts without a worker."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from deploy.grafana.generator import rows
from deploy.grafana.generator.board import JSON_FILE, as_json
from deploy.grafana.generator.colours import PALETTE
from tests.monitoring.grafana import PANELS, interpolate
from tests.monitoring.story import ALERTS_FILE
from tests.support.programs import program

RULES = yaml.safe_load(ALERTS_FILE.read_text())["groups"][0]["rules"]


def promtool_test(path):
    result = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_committed_dashboard_is_the_generated_one():
    assert JSON_FILE.read_text(encoding="utf-8") == as_json(), "run: python -m deploy.grafana.generator"


@pytest.mark.parametrize("title", PANELS)
def test_a_panel_explains_itself(title):
    panel = PANELS[title]
    assert 0 < len(panel["description"]) <= 100
    assert panel["fieldConfig"]["defaults"]["noValue"]
    assert panel["type"] == "table" or panel["fieldConfig"]["defaults"]["unit"]


def colours(panel, cluster):
    """The colours that a panel's overrides and mappings give to a cluster."""
    name = f"y {cluster}" if panel["type"] == "xychart" else f"Cluster {cluster}"
    for override in panel["fieldConfig"]["overrides"]:
        for each in override["properties"]:
            if each["id"] == "color" and re.search(override["matcher"]["options"][1:-1], name):
                yield each["value"]["fixedColor"]
            for mapping in each["value"] if each["id"] == "mappings" else []:
                if re.search(mapping["options"]["pattern"][1:-1], str(cluster)):
                    yield mapping["options"]["result"]["color"]


def test_a_cluster_has_one_colour_everywhere():
    panels = [panel for panel in PANELS.values() if "max by (cluster" in panel["targets"][0]["expr"]]
    assert {panel["type"] for panel in panels} == {"table", "timeseries", "xychart"}
    assert len(set(PALETTE)) == 20
    for panel in panels:
        for cluster in [*range(130), 1_000_017]:
            assert list(colours(panel, cluster)) == [PALETTE[cluster % 20]], panel["title"]


def test_the_alerts_pass_their_cases():
    promtool_test(ALERTS_FILE.with_name("alerts.test.yml"))


def test_the_dashboard_and_the_docs_follow_the_alerts():
    expressions = {rule["alert"]: rule["expr"] for rule in RULES if "alert" in rule}
    assert f">= {rows.FAR_SPREADS}\n" in expressions["StreamClusterDrift"]
    assert f"> {rows.MANY_OUTLIERS}\n" in expressions["StreamClusterOutlierSurge"]
    assert f"> {rows.MANY_DEAD_LETTERS}\n" in expressions["StreamClusterDeadLetters"]
    docs = Path(__file__).parents[2].joinpath("docs/dashboard.md").read_text()
    assert set(re.findall(r"`(StreamCluster\w+)`", docs)) == expressions.keys()


WELL = {"worker_info{group='g'}": "1x10", "ready": "1x10", "poll_age_seconds": "0x10", "leader": "1x10"}
SHARE = "cluster_share_ratio{model='cobweb', cluster='%d'}"
RARE_STATES = {
    "stuck": ("Status", [WELL | {"poll_age_seconds": "0+60x10"}], {"{}": 0}),
    "blocked": ("Status", [WELL | {"commit_age_seconds": "0+60x10", "lag_messages": "3x10"}], {"{}": 0}),
    "compiling": ("Status", [WELL, WELL | {"ready": "0x10", "poll_age_seconds": "0+60x10"}], {"{}": 1}),
    "quiet": ("Status", [WELL | {"commit_age_seconds": "0+60x10", "lag_messages": "0x9 1"}], {"{}": 3}),
    "a partition is shown twice": (
        "Waiting",
        [
            WELL | {"lag_messages{partition='0'}": "5x10", f"lag_messages{{partition='{n}'}}": "5x10"}
            for n in "12"
        ],
        {"{}": 15},
    ),
    "a stuck worker still shows its model": (
        "Share of readings",
        [
            WELL | {"poll_age_seconds": "0+60x10", SHARE % 0: "0.9x10", SHARE % 1: "0.1x10"},
            WELL | {SHARE % 0: "0.25x10", SHARE % 2: "0.75x10"},
        ],
        {"{cluster='0'}": 0.25, "{cluster='2'}": 0.75},
    ),
    "an address has passed from another group": (
        "Readings, last 5 min",
        [
            WELL | {"labels_total": "0+10x10"},
            {
                "worker_info{group='other'}": "1x7 stale",
                "worker_info{group='g'}": "_x8 1x2",
                "labels_total": "0+1000x7 0x2",
            },
        ],
        {"{}": 50},
    ),
}


@pytest.mark.parametrize(("title", "workers", "expected"), RARE_STATES.values(), ids=RARE_STATES)
def test_a_panel_in_a_state_that_takes_minutes_to_reach(tmp_path, title, workers, expected):
    series = []
    for number, worker in enumerate(workers):
        for selector, values in worker.items():
            name, _, labels = selector.rstrip("}").partition("{")
            selector = f"stream_cluster_{name}{{job='j', instance='{number}', {labels}}}"
            series.append({"series": selector, "values": values})
    check = {
        "expr": interpolate(PANELS[title]["targets"][0]["expr"], {"group": "g", "model": "cobweb"}),
        "eval_time": "10m",
        "exp_samples": [{"labels": labels, "value": value} for labels, value in expected.items()],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (path := tmp_path / "case.yml").write_text(json.dumps({"tests": [case]}))
    promtool_test(path)
