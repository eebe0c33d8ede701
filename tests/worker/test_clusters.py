import json
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from stream_cluster.cli import main
from stream_cluster.engine import Engine
from stream_cluster.worker.layout import Topics
from tests.support.topics import wait_for, write
from tests.test_engine import batch
from tests.test_engine_options import messages, two_regimes
from tests.worker.conftest import running
from tests.worker.test_state import save

one_library = pytest.mark.parametrize("library", ["confluent-kafka"])


@pytest.fixture
def clusters(settings, capsys):
    def clusters(*words, status=0):
        flags = ["--bootstrap-servers", settings.bootstrap_servers, "--output-topic", settings.output_topic]
        assert main(["clusters", *flags, "--client", settings.client, *words]) == status
        return capsys.readouterr()[status]

    return clusters


@one_library
def test_it_reads_the_model_of_a_busy_worker_without_disturbing_it(client, settings, readings, clusters):
    settings = replace(settings, k=3, half_life=timedelta(minutes=5))
    write(client, settings.input_topic, readings[:1000])
    with running(settings) as worker:
        wait_for(lambda: worker.monitor.view.learned)
        for at in range(1000, 2000, 250):
            write(client, settings.input_topic, readings[at : at + 250])
            assert 0 < json.loads(clusters("--format=json"))["readings"] <= at + 250
        wait_for(lambda: worker.monitor.view.learned == 2000)
        shown = json.loads(clusters("--format=json"))
        assert worker.monitor.view.totals.recoveries == 0
    assert len(clusters("--format=tree", "--depth=1")) < len(clusters("--format=tree", "--depth=3"))
    engine = Engine(settings)
    engine.process(batch(readings[:2000]))
    for name, model in engine.models.items():
        assert shown[name]["clusters"] == msgspec.to_builtins(model.clusters()) != []


def test_an_open_transaction_is_neither_read_nor_awaited(client, settings, readings, clusters, topic):
    topics = Topics.of(settings)
    topics.prepare(client)
    save(client, topics, settings, readings, [500, 10])
    with closing(client.producer(topic)) as producer:
        producer.begin()
        producer.send(topics.state, [b"half a snapshot"], [b"snapshot-0"], partition=0)
        producer.flush()
        assert json.loads(clusters("--format=json"))["readings"] == 510


@one_library
def test_names_and_values_stay_text(client, settings, clusters, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    topics = Topics.of(settings)
    topics.prepare(client)
    readings = [{"[/b]\x1b[2J": r["temp"], "mode": f"[red]{r['mode']}\x9b"} for r in two_regimes(400)]
    save(client, topics, settings, messages(readings), [400])
    for form in ("table", "tree", "json"):
        output = clusters("--format", form)
        assert r"[/b]\u001b[2J" in output
        assert r"[red]idle\u009b" in output
        assert output.replace("\n", "").isprintable()


@one_library
def test_a_missing_or_young_model_is_explained(client, settings, readings, clusters):
    assert "No worker has run" in clusters(status=1)
    topics = Topics.of(settings)
    topics.prepare(client)
    assert "no model yet" in clusters(status=1)
    save(client, topics, settings, readings, [3])
    assert "warming up" in clusters()
    assert "warming up" in clusters("--format=tree")
    assert json.loads(clusters("--format=json"))["cobweb"]["tree"] is None
