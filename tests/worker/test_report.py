import pytest

from stream_cluster.cli import main
from stream_cluster.worker.layout import Topics
from tests.report.pages import Page
from tests.worker.test_state import save


@pytest.mark.parametrize("library", ["confluent-kafka"])
def test_it_draws_the_live_model_once_that_has_clusters(client, settings, readings, tmp_path, capsys):
    flags = ["--bootstrap-servers", settings.bootstrap_servers, "--output-topic", settings.output_topic]
    words = ["report", *flags, "-o", str(tmp_path / "live.html")]
    topics = Topics.of(settings)
    topics.prepare(client)
    save(client, topics, settings, readings, [3])
    assert main(words) == 1
    assert "no clusters yet, after 3 readings" in capsys.readouterr().err
    save(client, topics, settings, readings, [1000])
    assert main(words) == 0
    page = Page(tmp_path / "live.html")
    assert f"the live model of {settings.consumer_group}" in page.text
    assert "has taken in 1,000 readings" in page.text
    assert "Cobweb: 4 clusters" in page.text
    assert "time (UTC)" in page.drawn_text
