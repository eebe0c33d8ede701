"""Every setting, defined once. A flag beats a STREAM_CLUSTER_* variable, which beats the TOML file."""

import argparse
import difflib
import os
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from stream_cluster import field_settings as fields
from stream_cluster.errors import UserError
from stream_cluster.half_life import parse_half_life, spell_half_life

VARIABLE_PREFIX = "STREAM_CLUSTER_"
CONFIG_VARIABLE = VARIABLE_PREFIX + "CONFIG"
DEFAULT_METRICS_PORTS = range(9464, 9496)
MAX_K = 256  # The models' own limit. They are too slow to import here.
_LISTS = ("include", "exclude", "kind", "weight", "valid_range", "error_codes")
FIELD_SETTINGS = (*_LISTS, "metric_field", "join_age")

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
    encoding: Annotated[
        Literal["json", "influx", "avro", "json-schema"],
        Meta(description="how messages are encoded; avro and json-schema are Schema Registry's formats"),
    ] = "json"
    schema_registry_url: Annotated[
        Name | None, Meta(description="Schema Registry for avro, as http[s]://[USER:PASSWORD@]HOST[:PORT]")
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
    metrics_host: Annotated[Name, Meta(description="address that /metrics listens on")] = "127.0.0.1"
    metrics_port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        Meta(
            description=f"port of /metrics; the first free one from {DEFAULT_METRICS_PORTS[0]} if not given"
        ),
    ] = None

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
            raise UserError(
                f"give {setting.flag}, set {setting.variable}, or put {name} in the --config file"
            )
        return value


def _parse_switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ValueError("choose true or false")
    return word in ("true", "on", "yes", "1")


_PARSERS: dict[str, Callable[[object], object]] = {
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
        return get_args(inner) if get_origin(inner) is Literal else ()

    def check(self, value: object, origin: str) -> Any:
        try:
            if self.name in _PARSERS:
                return _PARSERS[self.name](value)
            return msgspec.convert(value, self.type, strict=False)
        except (msgspec.ValidationError, ValueError) as error:
            problem = f"choose {' or '.join(self.choices)}" if self.choices else error
            raise UserError(f"{origin} cannot be {value!r}: {problem}") from None


DEFINITIONS = {
    field.name: Definition(
        field.name, field.type, get_args(field.type)[-1].description, getattr(Settings(), field.name)
    )
    for field in msgspec.structs.fields(Settings)
}


def add_flags(parser: argparse.ArgumentParser, names: Iterable[str] = DEFINITIONS) -> None:
    """Give a command --config and the flags of the named settings."""
    group = parser.add_argument_group(
        "settings", f"Each is also a {VARIABLE_PREFIX}* variable and a TOML key."
    )
    group.add_argument("--config", metavar="FILE", help="TOML file of settings")
    for name in names:
        setting = DEFINITIONS[name]
        if isinstance(setting.default, bool):
            group.add_argument(setting.flag, action=argparse.BooleanOptionalAction, help=setting.description)
            continue
        if name in _LISTS:
            group.add_argument(
                setting.flag,
                action="extend",
                type=fields.parse_names,
                metavar="A,B",
                help=setting.description,
            )
            continue
        shown = (
            spell_half_life(setting.default) if isinstance(setting.default, timedelta) else setting.default
        )
        default = "" if shown is None else f" (default: {shown})"
        group.add_argument(
            setting.flag, metavar="|".join(setting.choices) or None, help=setting.description + default
        )


def load_settings(flags: argparse.Namespace, environment: Mapping[str, str] = os.environ) -> Settings:
    path = getattr(flags, "config", None) or environment.get(CONFIG_VARIABLE)
    values = _read_file(Path(path)) if path else {}
    for name, setting in DEFINITIONS.items():
        # An empty variable is unset: that is what Compose makes of `${UNSET}`.
        if environment.get(setting.variable):
            values[name] = setting.check(environment[setting.variable], setting.variable)
        if getattr(flags, name, None) is not None:
            values[name] = setting.check(getattr(flags, name), setting.flag)
    _refuse_misspelt_variables(environment)
    return Settings(**values)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read the settings in {path}: {error}") from None
    for key in table:
        if key not in DEFINITIONS:
            raise UserError(f"{path} has an unknown setting {key!r}{_suggestion(key, DEFINITIONS)}")
    return {key: DEFINITIONS[key].check(value, f"{key} in {path}") for key, value in table.items()}


def _refuse_misspelt_variables(environment: Mapping[str, str]) -> None:
    """Refuse near misses only: Kubernetes sets STREAM_CLUSTER_PORT and others for a service of this name."""
    known = [*DEFINITIONS, "config"]
    for variable in environment:
        name = variable.removeprefix(VARIABLE_PREFIX).lower()
        if variable.startswith(VARIABLE_PREFIX) and name not in known:
            for match in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
                raise UserError(
                    f"unknown variable {variable}; did you mean {VARIABLE_PREFIX}{match.upper()}?"
                )


def _suggestion(word: str, known: Collection[str]) -> str:
    matches = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {matches[0]}?" if matches else f"; the settings are {', '.join(known)}"
