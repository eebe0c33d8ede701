"""What an object's keys say about it: an envelope, one named metric, or an ordinary reading."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from stream_cluster.readings import names
from stream_cluster.readings.envelopes import ENVELOPES, Envelope
from stream_cluster.settings import Settings

_VALUE = re.compile(r"_?(v|val|value|reading)|(double|float|int|num(eric)?|metric|sensor|tag)_value")
_METRIC = re.compile(
    r"(metric|measure(ment)?|tag|variable|param(eter)?|(data_?)?point|signal|quantity|property|register)"
    r"(_?(name|id|type|key))?|(sensor|reading|value|resource)_type|resource_name"
)
_MAYBE_METRIC = re.compile(r"name|display_name|key|_?field|type|kind|channel|topic|path|item|node_id")
_ANNOTATION = re.compile(r"q|t|quality|status(_code)?|good|valid|(data_?)?type|alias|min|max|accuracy")
_OF_ONE_MESSAGE = re.compile(r"(msg|message|event|row|record|reading|trace|request|correlation)_id")


class Layout(NamedTuple):
    envelope: Envelope | None
    sensors: list[str]
    times: list[str]
    metric: str | None = None
    """The key of the metric's name, if the object may hold just one metric."""
    value: str = ""
    rivals: tuple[str, ...] = ()
    """A number under one of these keys makes it an ordinary reading after all."""
    owners: tuple[str, ...] = ()
    """Keys that may say whose metric it is, when none is named like a sensor."""


def layout_of(keys: Collection[str], settings: Settings) -> Layout:
    envelope = next((each for each in ENVELOPES if all(marker in keys for marker in each.markers)), None)
    sensors = [key for key in keys if settings.kind.get(key) == "sensor"] or names.sensor_fields(keys)
    times = [key for key in keys if settings.kind.get(key) == "time"] or names.time_fields(keys)
    if "entity_id" in keys and "state" in keys and "attributes" in keys:
        return Layout(None, [], times, "entity_id", "state")
    spelled = {names.snake_case(key): key for key in sorted(keys)}
    value = next((key for word, key in spelled.items() if _VALUE.fullmatch(word)), None)
    if value is None and "payload" in keys and "topic" in keys:
        value = "payload"  # As a bridge from MQTT writes it.
    certain = [key for key in keys if key == settings.metric_field]
    certain += [key for word, key in spelled.items() if _METRIC.fullmatch(word)]
    possible = [key for word, key in spelled.items() if _MAYBE_METRIC.fullmatch(word)]
    possible.sort(key=lambda key: "name" not in key.lower())
    if len(sensors) > 1:  # A device, and one of its sensors.
        possible += [spelled[word] for word in ("sensor", "sensor_name") if word in spelled]
    if value == "v" and "id" in keys and "q" in keys:  # An OPC tag with its quality.
        possible.append("id")
    metric = next((key for key in certain + possible if settings.kind.get(key) is None), None)
    if value is None or metric is None or value in settings.kind or value in settings.include:
        return Layout(envelope, sensors, times)
    sensors = [key for key in sensors if key != metric]
    others = {
        word: key
        for word, key in spelled.items()
        if key not in (metric, value, *sensors, *times) and not _ANNOTATION.fullmatch(word)
    }
    rivals = [key for key in others.values() if not names.reason_to_ignore(key)]
    ids = [
        key for word, key in others.items() if word.endswith("_id") and not _OF_ONE_MESSAGE.fullmatch(word)
    ]
    owners = ids + rivals + [key for word, key in others.items() if word in ("host", "hostname")]
    times += ["t"] if "t" in keys else []
    return Layout(envelope, sensors, times, metric, value, () if certain else tuple(rivals), tuple(owners))


def may_need_unpacking(keys: set[str]) -> bool:
    """False only if objects with these keys, at whatever level, are ordinary readings."""
    return (
        any(map(is_value_key, keys))
        or {"topic", "payload"} <= keys
        or {"entity_id", "state"} <= keys
        or not keys.isdisjoint(("bn", "vs", "vb"))
        or {"n", "s"} <= keys
        or any(envelope.markers <= keys for envelope in ENVELOPES)
    )


@lru_cache(maxsize=4096)
def is_value_key(key: str) -> bool:
    return _VALUE.fullmatch(names.snake_case(key)) is not None
