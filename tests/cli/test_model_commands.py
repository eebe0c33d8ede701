import json
from contextlib import closing

from stream_cluster.cli import main
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.state import read_state
from tests.support.topics import read, write
from tests.worker.conftest import running

COUNT = 1_500


def test_a_model_is_exported_reset_and_imported(broker, client, library, topic, tmp_path, capfd):
    given = {"bootstrap_servers": broker.address, "client": library}
    given |= {"input_topic": topic, "output_topic": f"{topic}-out"}
    settings, file = Settings(**given), str(tmp_path / "model")
    topics = Topics.of(settings)
    readings = Plant().take(COUNT).values

    def model(*words):
        capfd.readouterr()
        status = main(["model", *words, *(f"--{name.replace('_', '-')}={v}" for name, v in given.items())])
        return f"{status} {capfd.readouterr().err}"

    def ids(records):
        return {json.loads(record.value)["cobweb"]["cluster"] for record in records} - {None}

    ensure_topic(client, topic)
    write(client, topic, readings)
    with running(settings):
        old_ids = ids(read(client, topics.output, COUNT))
        assert "0 Exported the model of 1,500 readings" in model("export", file)
        assert "1 live worker" in model("reset", "--yes")
        assert "1 live worker" in model("import", file, "--yes")
    assert "add --yes" in model("reset")
    assert "0 Discarded the model of 1,500 readings" in model("reset", "--yes")

    write(client, topic, readings)
    with running(settings):
        new_ids = ids(read(client, topics.output, 2 * COUNT)[COUNT:])
    assert min(new_ids) > max(old_ids)

    assert "add --yes" in model("import", file)
    assert "0 Imported the model of 1,500 readings" in model("import", file, "--yes")
    engine = read_state(client, topics).engine
    assert {cluster.id for cluster in engine.cobweb.clusters()} <= old_ids
    assert engine.cobweb.next_id > max(new_ids)

    with closing(client.producer()) as producer:
        producer.send(topics.state, [b"damage"], [b"snapshot-0"], partition=0)
        producer.flush()
    assert "--first-id" in model("reset", "--yes")
    assert "ids from 500 for cobweb" in model("reset", "--yes", "--first-id=500")
    assert read_state(client, topics).engine.cobweb.next_id == 500
