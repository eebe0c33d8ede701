import argparse
import re
from datetime import timedelta
from pathlib import Path

import pytest

from stream_cluster.cli import main
from stream_cluster.cli.flags import add_flags, load_settings
from stream_cluster.errors import UserError
from stream_cluster.half_life import spell_half_life
from stream_cluster.kafka.security import Security
from stream_cluster.models.grouping import MAX_CLUSTERS
from stream_cluster.settings import DEFINITIONS, Settings

MANUAL = (Path(__file__).parents[1] / "docs" / "settings.md").read_text(encoding="utf-8")


@pytest.fixture
def load(tmp_path):
    def load(*flags, toml="", **variables):
        path = tmp_path / "settings.toml"
        path.write_text(toml)
        parser = argparse.ArgumentParser()
        add_flags(parser)
        environment = {f"STREAM_CLUSTER_{name}": value for name, value in variables.items()}
        return load_settings(parser.parse_args(["--config", str(path), *flags]), environment)

    return load


def test_flags_beat_variables_which_beat_the_file(load):
    assert load().k is None
    assert load(toml="k = 2").k == 2
    assert load(toml="k = 2", K="").k == 2
    assert load(toml="k = 2", K="3").k == 3
    assert load("--k", "4", toml="k = 2", K="3").k == 4


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("5000", 5000),
        ("8h", timedelta(hours=8)),
        ("30 min", timedelta(minutes=30)),
        ("1.5 Hours", timedelta(minutes=90)),
        ("1h30m", timedelta(minutes=90)),
        ("10 days", timedelta(days=10)),
        ("250ms", timedelta(seconds=0.25)),
    ],
)
def test_a_half_life_is_a_count_or_a_duration(load, text, meant):
    assert load("--half-life", text).half_life == meant
    assert load(HALF_LIFE=spell_half_life(meant)).half_life == meant
    assert load("--half-life", "auto", toml="half_life = 7").half_life is None


def test_infer_is_a_switch(load):
    assert not load().infer
    assert load("--infer").infer is load(INFER="On").infer is load(toml="infer = true").infer is True
    assert not load("--no-infer", toml="infer = true").infer


def test_a_topic_may_be_named_like_a_number_or_null(load):
    settings = load("--input-topic", "2027", "--output-topic", "null")
    assert (settings.input_topic, settings.output_topic) == ("2027", "null")


@pytest.mark.parametrize(
    ("flags", "sources", "message"),
    [
        (["--k", "0"], {}, "--k cannot be '0'"),
        (["--k", str(MAX_CLUSTERS + 1)], {}, f"--k cannot be .*<= {MAX_CLUSTERS}"),
        *(
            ([f"--half-life={bad}"], {}, "such as 8h")
            for bad in ("0", "0h", "-5", "1,5h", "8 months", "nan", "", "1.5", "9" * 12 + "w")
        ),
        ([], {"INFER": "maybe"}, "true or false"),
        (["--client", "java"], {}, "confluent-kafka or kafka-python"),
        (["--config", "absent.toml"], {}, "cannot read the settings in absent.toml"),
        ([], {"METRICS_PORT": "high"}, "STREAM_CLUSTER_METRICS_PORT cannot be 'high'"),
        ([], {"INPUT_TOPC": "a"}, "did you mean STREAM_CLUSTER_INPUT_TOPIC"),
        ([], {"toml": "input-topic = 'a'"}, "did you mean input_topic"),
        ([], {"toml": "k = "}, "cannot read the settings"),
    ],
)
def test_a_mistake_is_named(load, flags, sources, message):
    with pytest.raises(UserError, match=message):
        load(*flags, **sources)


def test_the_variables_of_a_kubernetes_service_are_no_mistake(load):
    assert load(PORT="tcp://10.0.0.1:9464", SERVICE_HOST="10.0.0.1", SERVICE_PORT="9464") == Settings()


def test_a_missing_setting_says_how_to_give_it():
    with pytest.raises(UserError, match=r"--input-topic.*STREAM_CLUSTER_INPUT_TOPIC"):
        Settings().required("input_topic")


def test_the_manual_lists_every_setting_with_its_default():
    listed = dict(re.findall(r"^\| `(\w+)` \| `?(.*?)`? \|", MANUAL, re.MULTILINE))
    defaults = {name: setting.default for name, setting in DEFINITIONS.items()}
    defaults["join_age"] = spell_half_life(defaults["join_age"])
    assert listed == {
        name: "none" if value in (None, (), {}) else str(value).lower() for name, value in defaults.items()
    }


def test_the_manuals_example_loads(load):
    assert load(toml=re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]).k == 4


@pytest.mark.parametrize(
    "flag",
    [
        "--sasl-password=hunter2",
        "--tls-key-password=hunter2",
        "--schema-registry-url=http://me:hunter2@127.0.0.1",
        "--client-options=sasl_oauthbearer_client_secret=hunter2",
        "--client-options=sasl.password=hunter2",
        "--client-options=hunter2",
    ],
)
def test_a_secret_in_a_flag_is_refused_and_not_repeated(flag, capsys):
    assert main(["run", flag]) == 1
    error = capsys.readouterr().err
    assert flag.split("=")[0] in error
    assert "hunter2" not in error


@pytest.mark.parametrize("name", ["enable.auto.commit", "isolation.level", "topic.acks", "transactional.id"])
def test_an_option_that_breaks_the_guarantee_is_refused_in_either_spelling(load, name):
    for spelling in name, name.replace(".", "_"), name.upper():
        with pytest.raises(UserError, match="exactly-once"):
            load(f"--client-options={spelling}=0")


def test_secrets_and_options_are_gathered_and_never_shown(load, tmp_path):
    (tmp_path / "password").write_bytes(b"hunter2 \r\n")
    settings = load(
        "--client-options=linger_ms=5",
        toml="[client_options]\nsocket.keepalive.enable = true",
        SASL_PASSWORD_FILE=str(tmp_path / "password"),
        SCHEMA_REGISTRY_URL="http://me:hunter2@127.0.0.1",
        CLIENT_OPTIONS="debug=broker,topic, ssl.keystore.password=hunter2,a=b",
    )
    assert settings.sasl_password == "hunter2 "
    assert settings.client_options == {
        "socket.keepalive.enable": "true",
        "debug": "broker,topic",
        "ssl.keystore.password": "hunter2,a=b",
        "linger.ms": "5",
    }
    assert "hunter2" not in f"{settings!r} {settings}"


def test_a_password_goes_over_tls_unless_told_otherwise():
    login = {"sasl_username": "me", "sasl_password": "hunter2"}
    assert Security(Settings(**login)).protocol == "SASL_SSL"
    assert Security(Settings(**login, security_protocol="SASL_PLAINTEXT")).protocol == "SASL_PLAINTEXT"
    with pytest.raises(UserError, match="STREAM_CLUSTER_SASL_PASSWORD"):
        Security(Settings(sasl_username="me"))
    with pytest.raises(UserError, match="would ignore"):
        Security(Settings(**login, security_protocol="PLAINTEXT"))
