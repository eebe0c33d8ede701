"""Every setting, defined once."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from stream_cluster import field_settings as fields
from stream_cluster.client_options import parse_client_options
from stream_cluster.errors import UserError
from stream_cluster.half_life import parse_half_life

VARIABLE_PREFIX = "STREAM_CLUSTER_"
DEFAULT_METRICS_PORTS = range(9464, 9496)
MAX_K = 256  # The models' own limit. They are too slow to import here.
LISTS = ("include", "exclude", "kind", "weight", "valid_range", "error_codes")
FIELD_SETTINGS = (*LISTS, "metric_field", "join_age")
CONNECTION_SETTINGS = (
    "bootstrap_servers",
    "client",
    "security_protocol",
    "tls_ca_file",
    "tls_cert_file",
    "tls_key_file",
    "tls_key_password",
    "sasl_mechanism",
    "sasl_username",
    "sasl_password",
    "client_options",
)
PASSWORDS = ("tls_key_password", "sasl_password")
# These are never shown, and each can be read from the file that its variable with _FILE names.
SENSITIVE = (*PASSWORDS, "schema_registry_url", "client_options")

Name = Annotated[str, Meta(min_length=1)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A field here is a flag, an environment variable and a TOML key; its description is their help."""

    bootstrap_servers: Annotated[
        Name, Meta(description="Kafka brokers, as host:port, separated by commas")
    ] = "127.0.0.1:9092"
    input_topic: Annotated[Name | None, Meta(description="topic of sensor readings")] = None
    output_topic: Annotated[Name | None, Meta(description="topic of label records")] = None
    group: Annotated[
        Name | None, Meta(description="consumer group; stream-cluster.OUTPUT_TOPIC if not given")
    ] = None
    client: Annotated[
        Literal["confluent-kafka", "kafka-python"], Meta(description="Kafka client library")
    ] = "confluent-kafka"
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None,
        Meta(description="if not given: SASL_SSL with a SASL setting, SSL with a TLS file, else PLAINTEXT"),
    ] = None
    tls_ca_file: Annotated[
        Name | None, Meta(description="PEM file of the authorities to trust; the system's if not given")
    ] = None
    tls_cert_file: Annotated[Name | None, Meta(description="PEM file of the client's certificate")] = None
    tls_key_file: Annotated[
        Name | None, Meta(description="PEM file of the client's key, if it is not with the certificate")
    ] = None
    tls_key_password: Annotated[Name | None, Meta(description="password of the client's key")] = None
    sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER", "AWS_MSK_IAM"] | None,
        Meta(description="PLAIN if not given"),
    ] = None
    sasl_username: Annotated[
        Name | None,
        Meta(description="its password goes in STREAM_CLUSTER_SASL_PASSWORD or the --config file"),
    ] = None
    sasl_password: Annotated[Name | None, Meta(description="password of the SASL user")] = None
    client_options: Annotated[
        dict[str, str], Meta(description="NAME=VALUE, passed to the Kafka client library")
    ] = {}
    encoding: Annotated[
        Literal["json", "influx", "avro", "json-schema"],
        Meta(description="how messages are encoded; avro and json-schema are Schema Registry's formats"),
    ] = "json"
    schema_registry_url: Annotated[
        Name | None, Meta(description="Schema Registry for avro, as http[s]://HOST[:PORT]")
    ] = None
    k: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_K)] | None,
        Meta(description="number of k-means clusters; chosen from the data if not given"),
    ] = None
    half_life: Annotated[
        int | timedelta | None,
        Meta(
            description="how soon readings lose half their weight: a count of readings, or event time such "
            "as 8h or 30min; grows with the number of sensors if not given"
        ),
    ] = None
    infer: Annotated[
        bool, Meta(description="add to each label record the likeliest values of the features it lacks")
    ] = False
    frozen: Annotated[bool, Meta(description="label with the saved model, and learn nothing")] = False
    include: Annotated[
        tuple[str, ...],
        Meta(description="fields to use as features whatever they look like; * is a wildcard"),
    ] = ()
    exclude: Annotated[tuple[str, ...], Meta(description="fields to leave out; * is a wildcard")] = ()
    kind: Annotated[
        dict[str, fields.FieldKind], Meta(description="FIELD=numeric, nominal, sensor or time")
    ] = {}
    weight: Annotated[dict[str, float], Meta(description="FIELD=2 makes a feature count double")] = {}
    valid_range: Annotated[
        dict[str, tuple[float, float]], Meta(description="FIELD=LOW..HIGH; other values are missing")
    ] = {}
    error_codes: Annotated[
        dict[str, tuple[float, ...]],
        Meta(description="FIELD=85/-127; these values are missing, in place of the well-known codes"),
    ] = {}
    metric_field: Annotated[
        Name | None, Meta(description="field that names the metric in one-metric messages, if not found")
    ] = None
    join_age: Annotated[
        timedelta, Meta(description="how long a metric's value is joined to its sensor's later messages")
    ] = timedelta(hours=1)
    metrics_host: Annotated[Name, Meta(description="address of /metrics, /healthz and /readyz")] = "127.0.0.1"
    metrics_port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        Meta(
            description=f"port of /metrics; the first free one from {DEFAULT_METRICS_PORTS[0]} if not given"
        ),
    ] = None
    log_format: Annotated[Literal["text", "json"], Meta(description="form of the log lines")] = "text"

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        values = msgspec.structs.asdict(self)
        return [(name, "***" if value and name in SENSITIVE else value) for name, value in values.items()]

    @property
    def consumer_group(self) -> str:
        return self.group or f"stream-cluster.{self.required('output_topic')}"

    def named_fields(self) -> set[str]:
        """The fields that must exist for a setting to have any effect."""
        return {*self.kind, *self.weight, *self.valid_range, *self.error_codes}

    def required(self, name: str) -> str:
        """Return a text setting that the running command cannot do without."""
        value: str | None = getattr(self, name)
        if value is None:
            setting = DEFINITIONS[name]
            flag = "" if name in PASSWORDS else f"give {setting.flag}, "
            raise UserError(f"{flag}set {setting.variable}, or put {name} in the --config file")
        return value


def _parse_switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("choose true or false")
    return word in ("true", "on", "yes", "1")


_PARSERS: dict[str, Callable[[object], object]] = {
    "client_options": parse_client_options,
    "half_life": parse_half_life,
    "infer": _parse_switch,
    "frozen": _parse_switch,
    "include": fields.parse_names,
    "exclude": fields.parse_names,
    "kind": fields.by_field(fields.parse_kind),
    "weight": fields.by_field(fields.parse_weight),
    "valid_range": fields.by_field(fields.parse_range),
    "error_codes": fields.by_field(fields.parse_codes),
    "join_age": fields.parse_duration,
}


class Definition(NamedTuple):
    name: str
    type: Any
    description: str
    default: Any

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return VARIABLE_PREFIX + self.name.upper()

    @property
    def choices(self) -> tuple[str, ...]:
        inner = get_args(self.type)[0]
        literals = [each for each in (inner, *get_args(inner)) if get_origin(each) is Literal]
        return get_args(literals[0]) if literals else ()

    def check(self, value: object, origin: str) -> Any:
        try:
            if self.name in _PARSERS:
                return _PARSERS[self.name](value)
            value = {choice.lower(): choice for choice in self.choices}.get(str(value).lower(), value)
            return msgspec.convert(value, self.type, strict=False)
        except (msgspec.ValidationError, ValueError) as error:
            problem = f"choose {' or '.join(self.choices)}" if self.choices else error
            verdict = "is not valid" if self.name in SENSITIVE else f"cannot be {value!r}"
            raise UserError(f"{origin} {verdict}: {problem}") from None


DEFINITIONS = {
    field.name: Definition(
        field.name, field.type, get_args(field.type)[-1].description, getattr(Settings(), field.name)
    )
    for field in msgspec.structs.fields(Settings)
}
