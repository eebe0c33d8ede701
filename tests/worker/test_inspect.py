import json

from stream_cluster.cli import main
from tests.cli.test_inspect import READING
from tests.support.topics import write


def test_a_topic_is_inspected(client, settings, capsys):
    client.create_topic(topic := settings.input_topic + ".inspected", 2, {})
    write(client, topic, [json.dumps(READING).encode()])
    flags = ["--bootstrap-servers", settings.bootstrap_servers, "--client", settings.client]
    assert main(["inspect", "--json", "--input-topic", topic, *flags]) == 0
    assert json.loads(capsys.readouterr().out)["features"] == {"temp": "numeric", "door": "nominal"}
