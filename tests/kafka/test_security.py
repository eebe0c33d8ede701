import json
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from stream_cluster.cli import main
from stream_cluster.errors import UserError
from stream_cluster.kafka import connect
from stream_cluster.kafka.interface import Refused
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from stream_cluster.worker.layout import COMPACTED, Topics
from tests.support.broker import NoBroker
from tests.support.secured import KEY_PASSWORD, PASSWORD, USER, allow, secured_broker
from tests.support.topics import read, wait_for, write
from tests.worker.conftest import running

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
LIBRARIES = ("confluent-kafka", "kafka-python")


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    try:
        with secured_broker(tmp_path_factory.mktemp("tls")) as broker:
            yield broker
    except NoBroker as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


def login(broker, **changes):
    settings = {
        "bootstrap_servers": broker.sasl_address,
        "tls_ca_file": str(broker.files / "broker.crt"),
        "sasl_username": USER,
        "sasl_password": PASSWORD,
    }
    return settings | changes


def certificate(broker, name="client", **changes):
    files = {"tls_cert_file": f"{broker.files / name}.crt", "tls_key_file": f"{broker.files / name}.key"}
    no_login = {"bootstrap_servers": broker.mutual_address, "sasl_username": None, "sasl_password": None}
    return login(broker, **no_login | files | {"tls_key_password": KEY_PASSWORD} | changes)


@pytest.mark.parametrize("mechanism", [None, "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_each_mechanism_logs_in_over_tls(secured, library, mechanism, topic):
    ensure_topic(connect(Settings(bootstrap_servers=secured.address)), topic)
    allow(secured, [("TOPIC", topic, "DESCRIBE")])
    assert topic in connect(Settings(**login(secured, client=library, sasl_mechanism=mechanism))).topics()


def test_a_client_certificate_with_an_encrypted_key_works(secured, library, topic):
    client = connect(Settings(**certificate(secured, client=library, client_options={"linger.ms": "1"})))
    ensure_topic(client, topic)
    write(client, topic, [b"sealed"])
    assert [record.value for record in read(client, topic, 1)] == [b"sealed"]
    with pytest.raises(UserError, match="TLS_KEY_PASSWORD"):
        connect(Settings(**certificate(secured, client=library, tls_key_password=None)))


def test_a_wrong_password_or_certificate_ends_the_command_with_the_cause(secured):
    cases = [
        (login(secured, sasl_password="wrong-horse"), "refused the login"),
        (login(secured, sasl_password="wrong-horse", sasl_mechanism="SCRAM-SHA-512"), "refused the login"),
        (login(secured, tls_ca_file=str(secured.files / "stranger.crt")), "failed over a certificate"),
        (certificate(secured, "stranger"), "failed over a certificate"),
    ]
    started = []
    for library in LIBRARIES:
        for settings, cause in cases:
            given = settings | {"client": library, "input_topic": "any", "log_format": "json"}
            variables = {f"STREAM_CLUSTER_{name.upper()}": value or "" for name, value in given.items()}
            command = [sys.executable, "-m", "stream_cluster", "simulate", "--count=1"]
            process = subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)
            started.append((process, cause))
    results = [(process.communicate(timeout=60)[1], process.returncode, cause) for process, cause in started]
    assert [(status, text) for text, status, cause in results if status != 1 or cause not in text] == []
    for text, _, _ in results:
        assert json.loads(text)["level"] == "error"
        assert "horse" not in text
        assert KEY_PASSWORD not in text


def documented_rules(settings):
    names = {"I": settings.input_topic, "O": settings.output_topic, "G": settings.consumer_group}
    rows = re.findall(r"^\| (Topic|Group|TransactionalId) \| (.+?) \| (.+?) \|$", MANUAL, re.MULTILINE)

    def constant(word):
        return re.sub(r"(?<=.)(?=[A-Z])", "_", word).upper()

    return [
        (constant(kind), names[letter] + suffix + "*" * ("prefix" in resources), constant(operation))
        for kind, resources, operations in rows
        for letter, suffix in re.findall(r"`([IOG])(.*?)`", resources)
        for operation in operations.split(", ")
    ]


def test_a_worker_needs_only_the_documented_rights_on_an_administrators_topics(
    secured, library, topic, monkeypatch
):
    names = {"input_topic": topic, "output_topic": f"{topic}-out"}
    settings = Settings(**login(secured, client=library, sasl_mechanism="SCRAM-SHA-256"), **names)
    admin, topics = connect(Settings(bootstrap_servers=secured.address)), Topics.of(settings)
    compacted = topics.state, topics.model, topics.joins
    for name in topics:
        ensure_topic(admin, name, 2 if name == topic else 1, COMPACTED if name in compacted else None)
    allow(secured, documented_rules(settings))
    readings = Plant().take(600)
    write(admin, topic, readings.values, keys=readings.keys)
    with running(settings) as first:
        assert len(read(admin, topics.output, 600, timeout=20)) == 600
        with running(settings) as second:  # One restores the state and leads, and the other follows.
            wait_for(lambda: second.monitor.ready and first.monitor.ready, 20)
            write(admin, topic, readings.values, keys=readings.keys)
            assert len(read(admin, topics.output, 1200, timeout=20)) == 1200
            assert read(admin, topics.samples, 1, timeout=20)
    for name, value in (login(secured, client=library) | names).items():
        monkeypatch.setenv(f"STREAM_CLUSTER_{name.upper()}", value)
    assert main(["model", "reset", "--yes"]) == 0
    assert main(["tail", "--from-beginning", "--count=1", f"--output-topic={topic}"]) == 0


def test_a_state_topic_that_may_lose_the_model_is_refused(secured, library, topic):
    admin = connect(Settings(bootstrap_servers=secured.address, client=library))
    ensure_topic(admin, topic, 1, {"cleanup.policy": "compact,delete"})
    with pytest.raises(Refused, match="would delete the model"):
        ensure_topic(admin, topic, 1, COMPACTED)
    allow(secured, [("TOPIC", topic, "READ")])
    with pytest.raises(Refused, match="DescribeConfigs"):
        ensure_topic(connect(Settings(**login(secured, client=library))), topic, 1, COMPACTED)


@pytest.mark.parametrize("options", [{"no.such.option": "1"}, {"retry.backoff.ms": "x://me:hidden-horse@y"}])
def test_a_bad_client_option_is_named_without_its_secret(secured, library, options):
    settings = Settings(bootstrap_servers=secured.address, client=library)
    with pytest.raises(Refused, match=next(iter(options))) as caught:
        connect(msgspec.structs.replace(settings, client_options=options)).topics()
    assert "horse" not in str(caught.value)
