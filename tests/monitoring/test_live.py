"""The committed dashboard and alerts, against a real Prometheus that scrapes real workers."""

import re

import pytest
import yaml

from tests.monitoring.grafana import ANNOTATIONS, PANELS
from tests.monitoring.story import (
    ALERTS_FILE,
    DEAD_LETTERS,
    ERROR_CODES,
    FIELDS,
    REGIMES,
    RISE,
    SPIKES,
    SPREADS,
    TANK_READINGS,
    TEMP,
    Story,
)
from tests.support.fleet import MODELS

RULES = yaml.safe_load(ALERTS_FILE.read_text())["groups"][0]["rules"]
MAP = "Map of centres: $y against $x"
each_model = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(scope="module")
def story(broker):
    with Story() as story:
        story.run(broker.address)
        yield story


def ids(story, model="cobweb"):
    return {regime: story.pumps.cluster_of(regime, model) for regime in REGIMES}


def alerts(story, moment):
    """What each alert's expression gives, before its `for` has run out."""
    return {
        (rule["alert"].removeprefix("StreamCluster"), labels["group"], labels.get("cluster")): value
        for rule in RULES
        if "alert" in rule
        for labels, value in story.prometheus.query(rule["expr"], story.moments[moment])
    }


@each_model
def test_every_query_has_an_answer(story, model):
    screen = story.screen("faulty", model=model, field=TEMP)
    assert [title for title in PANELS if not all(screen.results(title))] == []
    assert all(map(screen.events, ANNOTATIONS))


def test_every_rule_runs_on_series_that_exist(story):
    (group,) = story.prometheus.get("rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)
    used = set(re.findall(r"[\w:]*stream_cluster_[\w:]+", ALERTS_FILE.read_text()))
    assert used <= set(story.prometheus.get("label/__name__/values"))


def test_a_topic_with_no_readings_yet_looks_well(story):
    screen = story.screen("empty")
    assert {title: screen.figure(title) for title, panel in PANELS.items() if panel["type"] == "stat"} == {
        "Status": "Quiet",
        "Workers ready": 2,
        "Readings, last 5 min": 0,
        "Waiting": 0,
        "Regimes": 0,
        "Largest drift": "No clusters yet",
        "Outliers, last 5 min": "No readings",
        "Unreadable, last 5 min": "No readings",
    }
    assert screen.lines("Delay") == screen.lines("Outliers") == screen.lines("Unreadable messages") == {}
    assert alerts(story, "empty") == {}


def test_the_variables_offer_each_groups_own_fields(story):
    pumps, tanks = story.screen("steady"), story.screen("steady", group=story.tanks.name)
    assert pumps.options["group"] == [story.pumps.name, story.tanks.name]
    assert pumps.options["field"] == sorted(FIELDS)
    assert pumps.values["x"] != pumps.values["y"]
    assert tanks.options["field"] == ["flow", "level"]


@each_model
def test_each_regime_has_a_row_in_real_units(story, model):
    table = story.screen("steady", model=model).table("What each regime is like")
    assert len(table) == 3
    for regime in ("idle", "load", "flush"):
        row, (status, means) = table[ids(story, model)[regime]], REGIMES[regime]
        assert row.pop("status") == f"{status} (100%)"
        assert row.keys() == set(FIELDS)
        for field, mean, spread, decimals in zip(FIELDS, means, SPREADS, (3, 0, 1), strict=True):
            shown = row[field].split(" ± ")
            assert list(map(float, shown)) == [
                pytest.approx(mean, abs=spread / 2),
                pytest.approx(spread, rel=0.3),
            ]
            assert max(len(number.partition(".")[2]) for number in shown) <= decimals


@each_model
def test_the_mix_follows_the_plant_and_a_retired_cluster_is_gone(story, model):
    screen, cluster = story.screen("drifted", model=model), ids(story, model)
    shares = {cluster["idle"]: 0.2, cluster["load"]: 0.5, cluster["surge"]: 0.3}
    table = screen.table("Size and drift")
    assert {key: row["Share"] for key, row in table.items()} == pytest.approx(shares, abs=0.06)
    assert table[cluster["load"]]["Readings"] == pytest.approx(story.pumps.regimes.count("load"), rel=0.05)
    assert screen.latest("Share of readings") == {f"Cluster {key}": table[key]["Share"] for key in shares}
    assert f"Cluster {cluster['flush']}" in screen.lines("Share of readings")
    assert screen.table("What each regime is like").keys() == shares.keys()
    assert screen.figure("Regimes") == screen.latest("Number of clusters")[model] == 3
    before = story.screen("steady", model=model).latest("Change in the mix")["Change"]
    assert before < 0.1 < screen.latest("Change in the mix")["Change"]


@each_model
def test_the_drifting_regime_and_field_are_the_ones_that_show(story, model):
    screen, load = story.screen("drifted", model=model, field=TEMP), ids(story, model)["load"]
    moved = pytest.approx(RISE, rel=0.2)
    assert story.screen("steady", model=model).figure("Largest drift") < 0.5
    assert screen.figure("Largest drift") == moved
    drifts = screen.latest("Drift of each cluster")
    assert {name: drift for name, drift in drifts.items() if drift > 0.5} == {f"Cluster {load}": moved}
    assert {
        (cluster, field): drift
        for cluster, row in screen.table("Drift in each field").items()
        for field, drift in row.items()
        if abs(drift) > 0.5
    } == {(load, TEMP): moved}
    first, *_, last = screen.lines("Centre: $field")[f"Cluster {load}"].values()
    assert (first, last) == pytest.approx((60, 60 + RISE), abs=0.5)


def test_the_map_draws_each_clusters_path(story):
    paths, cluster = story.screen("drifted", x=TEMP, y="flow").paths(MAP), ids(story)
    assert paths.keys() == set(cluster.values())
    (*first, then), *_, (*last, now) = paths[cluster["load"]]
    assert (first, last) == (pytest.approx([60, 3], rel=0.01), pytest.approx([60 + RISE, 3], rel=0.01))
    assert then < now == pytest.approx(1000 * story.moments["drifted"], abs=1)
    assert paths[cluster["idle"]][-1][:2] == pytest.approx((20, 0.5), rel=0.05)


def test_events_are_marked_when_they_happened_even_after_their_worker_has_gone(story):
    screen, cluster = story.screen("handed over"), ids(story)

    def during_the_change(name):
        events = screen.events(name)
        return {(*event,) for *event, at in events if story.moments["steady"] < at < story.moments["drifted"]}

    assert during_the_change("Drift events") == {(f"Cluster {cluster['load']}", "drifted")}
    assert during_the_change("Cluster events") == {
        (f"Cluster {cluster['flush']}", "dormant"),
        (f"Cluster {cluster['surge']}", "born"),
    }


def test_well_parted_regimes_score_well(story):
    screen = story.screen("steady")
    assert screen.latest("Separation") == pytest.approx(dict.fromkeys(MODELS, 0.95), abs=0.05)
    assert screen.latest("Agreement of the two models") == {"Agreement": 1}
    assert min(screen.latest("How much a cluster tells (Cobweb)").values()) > 0.5
    assert 0.5 < screen.latest("Scatter within clusters (k-means)")["Inertia"] < 5
    tree = screen.latest("Size of the tree (Cobweb)")
    assert tree["Concepts"] > tree["Levels"] > 1


def test_counts_add_up_over_workers(story):
    screen, sent = story.screen("faulty"), len(story.pumps.regimes)
    assert screen.figure("Status") == "Working"
    assert screen.figure("Readings, last 5 min") == pytest.approx(sent, rel=0.1)
    assert screen.figure("Unreadable, last 5 min") == pytest.approx(
        DEAD_LETTERS / (sent + DEAD_LETTERS), rel=0.05
    )
    assert screen.latest("Invalid values") == {"pressure": ERROR_CODES}
    assert screen.lines("Unreadable messages").keys() == {"invalid_json"}
    assert screen.latest("Workers") == {"Running": 2, "Ready": 2, "Leading": 1}
    assert screen.latest("Messages waiting") == {"Partition 0": 0, "Partition 1": 0}
    assert screen.latest("Recoveries") | screen.latest("Messages lost") == {"Recoveries": 0, "Lost": 0}
    rates = screen.lines("Readings labelled")
    total = rates.pop("All")
    assert rates.keys() == screen.lines("Time since the last commit").keys() == story.pumps.workers.keys()
    assert total == pytest.approx({at: sum(each.get(at, 0) for each in rates.values()) for at in total})
    delays = screen.lines("Delay")
    assert all(0 < delay <= delays["Slowest 1%"][at] for at, delay in delays["Typical (median)"].items())


def test_two_groups_do_not_mix(story):
    pumps, tanks = (story.screen("faulty", group=g.name, field="flow") for g in (story.pumps, story.tanks))
    assert tanks.figure("Workers ready") == tanks.figure("Regimes") == 1
    assert tanks.figure("Readings, last 5 min") == pytest.approx(2 * TANK_READINGS, rel=0.1)
    assert tanks.figure("Outliers, last 5 min") == pytest.approx(SPIKES / (2 * TANK_READINGS), rel=0.1)
    assert pumps.figure("Outliers, last 5 min") < 0.03
    assert tanks.figure("Unreadable, last 5 min") == 0
    assert list(tanks.latest("Centre: $field").values()) == [pytest.approx(7, abs=0.3)]
    assert sorted(pumps.latest("Centre: $field").values()) == pytest.approx([0.5, 1.2, 3], abs=0.05)
    assert tanks.events("Drift events") == set()
    assert tanks.results("Alerts") == [[]]
    (((firing, _),),) = pumps.results("Alerts")
    assert (firing["alertname"], firing["cluster"]) == ("StreamClusterNewCluster", ids(story)["surge"])


def test_lines_go_on_across_a_change_of_leader(story):
    before, after = story.screen("faulty"), story.screen("handed over")
    assert after.latest("Workers") == {"Running": 1, "Ready": 1, "Leading": 1}
    assert after.latest("Share of readings") == pytest.approx(before.latest("Share of readings"))
    assert after.figure("Readings, last 5 min") == pytest.approx(len(story.pumps.regimes), rel=0.1)
    shares = after.lines("Share of readings").values()
    for at in set().union(*shares):
        assert sum(line.get(at, 0) for line in shares) == pytest.approx(1)
    assert story.screen("handed over", group=story.tanks.name).figure("Status") == "No workers"


def test_each_alert_names_the_group_and_cluster_at_fault(story):
    pumps, tanks, cluster = story.pumps.name, story.tanks.name, ids(story)
    assert alerts(story, "steady") == {}
    expected = {
        ("Drift", pumps, cluster["load"]): pytest.approx(RISE, rel=0.2),
        ("NewCluster", pumps, cluster["surge"]): pytest.approx(story.pumps.regimes.index("surge"), rel=0.1),
    }
    assert alerts(story, "drifted") == expected
    expected[("DeadLetters", pumps, None)] = pytest.approx(DEAD_LETTERS / len(story.pumps.regimes), rel=0.1)
    expected[("OutlierSurge", tanks, None)] = pytest.approx(SPIKES / (2 * TANK_READINGS), rel=0.1)
    assert alerts(story, "faulty") == expected
    assert alerts(story, "handed over") == expected | {("WorkerStalled", tanks, None): 1}
