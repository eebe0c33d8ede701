import re
import subprocess
import time
from pathlib import Path
from urllib.request import urlopen

import msgspec
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.metrics.catalogue import CATALOGUE, MOST_CLUSTER_FIELDS, PREFIX
from stream_cluster.server import serve_metrics
from stream_cluster.settings import Settings
from stream_cluster.worker.monitor import Monitor, Tally
from tests.support.programs import program


class Watched:
    """An engine and its monitor, as a worker drives them."""

    def __init__(self, **settings):
        settings = Settings(input_topic="in", output_topic="out", **settings)
        self.engine, self.monitor = Engine(settings), Monitor(settings)

    def feed(self, readings):
        batch, tally = (
            Batch.from_lines(list(range(len(readings))), list(map(msgspec.json.encode, readings))),
            Tally(),
        )
        tally.add(batch, self.engine.process(batch))
        self.monitor.count_commit(tally)
        self.monitor.show(self.engine, {0: 0})

    def scrape(self):
        with serve_metrics(lambda: self.monitor.view, "127.0.0.1", 0) as url, urlopen(url) as response:
            self.text = response.read().decode()
        self.samples = [s for family in text_string_to_metric_families(self.text) for s in family.samples]

    def values(self, name, by=None, **labels):
        found = [s for s in self.samples if s.name == PREFIX + name and labels.items() <= s.labels.items()]
        return {s.labels[by]: s.value for s in found} if by else [s.value for s in found]


def regimes(count, temps, seed=0, name="temp"):
    rng = np.random.default_rng(seed)
    return [
        {name: temp + rng.normal(), "flow": 500 + 20 * rng.normal(), "mode": "run" if temp > 40 else "idle"}
        for temp in rng.choice(temps, count).tolist()
    ]


@pytest.fixture(scope="module")
def watched():
    watched = Watched(error_codes={"temp": [85]})
    watched.feed([*regimes(6000, [20, 60, 60, 60]), {"temp": 85, "flow": 500.5, "mode": "run"}])
    watched.scrape()
    return watched


@pytest.mark.parametrize("model", ["cobweb", "kmeans"])
def test_clusters_are_shown_in_real_units(watched, model):
    temps = watched.values("cluster_centre", by="cluster", model=model, field="temp")
    cold, hot = sorted(temps, key=temps.get)
    assert (temps[cold], temps[hot]) == pytest.approx((20, 60), abs=0.3)
    assert watched.values("cluster_spread", model=model, field="flow") == pytest.approx([20, 20], rel=0.2)
    assert watched.values("cluster_share_ratio", model=model, cluster=hot) == pytest.approx([0.75], abs=0.05)
    assert watched.values("cluster_value_ratio", by="value", model=model, cluster=cold) == {"idle": 1}
    assert watched.values("cluster_age_readings", model=model) == pytest.approx([6000, 6000], abs=100)
    assert watched.values("silhouette", model=model)[0] > 0.8


def test_the_models_are_scored(watched):
    assert watched.values("model_agreement") == [1]
    assert watched.values("published_category_utility") == pytest.approx(
        watched.values("category_utility"), rel=0.1
    )
    assert watched.values("tree_nodes")[0] > watched.values("tree_depth")[0] > 1
    assert watched.values("tree_operations_total", operator="add")[0] > 6000
    assert watched.values("invalid_values_total", by="field") == {"temp": 1}


def test_every_metric_has_a_series_and_passes_promtool(watched):
    shown = {re.sub("_bucket$", "", sample.name) for sample in watched.samples}
    assert {PREFIX + definition.name for definition in CATALOGUE} <= shown
    subprocess.run([program("promtool"), "check", "metrics"], input=watched.text.encode(), check=True)


def test_the_docs_list_the_catalogue():
    rows = re.findall(
        r"^\| `\w+` \| \w+ \|.*", Path(__file__).parents[1].joinpath("docs/metrics.md").read_text(), re.M
    )
    assert rows == [
        f"| `{each.name}` | {each.kind} | {', '.join(each.labels)} | {each.help} |" for each in CATALOGUE
    ]


def test_a_retired_cluster_disappears_and_its_event_is_timed():
    watched = Watched()
    watched.feed(regimes(3000, [20, 60]))
    watched.feed(regimes(5000, [20], seed=1))
    watched.scrape()
    ((retired, at),) = watched.values("event_timestamp_seconds", "id", model="cobweb", kind="dormant").items()
    assert at == pytest.approx(time.time(), abs=30)
    assert not [
        s for s in watched.samples if {"model": "cobweb", "cluster": retired}.items() <= s.labels.items()
    ]
    assert watched.values("clusters", model="cobweb") == [1]
    assert watched.values("silhouette") == []


def test_wide_readings_keep_within_the_bound_and_show_the_field_that_drifts():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 300)) + 30 * rng.normal(size=(5, 300))[rng.integers(5, size=6000)]
    rows[3000:, -1] += np.linspace(0, 3, 3000)
    watched = Watched(k=5)
    watched.feed([{f"field{j}": value for j, value in enumerate(row)} for row in rows.tolist()])
    watched.scrape()
    assert 1000 < len(watched.values("cluster_centre", model="kmeans")) <= MOST_CLUSTER_FIELDS
    assert min(watched.values("cluster_field_drift_spreads", model="kmeans", field="field299")) > 1


def test_a_field_name_stays_text():
    name = 'a"} 1\nstream_cluster_leader 7\\'
    watched = Watched()
    watched.feed(regimes(500, [20, 60], name=name))
    watched.scrape()
    assert len(watched.values("cluster_centre", model="cobweb", field=name)) == 2
    assert watched.values("leader") == [1]


def test_ages_grow_while_the_worker_is_stuck_and_lost_work_is_not_shown():
    watched = Watched()
    watched.feed(regimes(100, [20]))
    watched.monitor.touch()
    time.sleep(0.2)
    watched.scrape()
    assert min(watched.values("poll_age_seconds")[0], watched.values("commit_age_seconds")[0]) >= 0.2
    watched.monitor.clear()
    watched.scrape()
    assert (
        watched.values("commit_age_seconds")
        == watched.values("lag_messages")
        == watched.values("clusters")
        == []
    )
    assert watched.values("labels_total") == [100]
