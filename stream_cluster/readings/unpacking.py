"""Takes readings out of envelopes, lists, SenML packs and one-metric messages. It keeps no state."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from stream_cluster.readings import names, senml
from stream_cluster.readings.decoding import Document, Refusal, limit_readings
from stream_cluster.readings.envelopes import Envelope, dig
from stream_cluster.readings.flattening import (
    CONTAINERS,
    MAX_DEPTH,
    MAX_PATH_LENGTH,
    Flattened,
    is_list_of_objects,
)
from stream_cluster.readings.layouts import Layout, is_value_key, layout_of
from stream_cluster.readings.times import looks_like_time
from stream_cluster.readings.values import MAX_WORD_LENGTH, Value, first_value, to_number, to_word
from stream_cluster.settings import Settings

MAX_REPEATED_BYTES = 64 << 20
_MOST_NOTES = 1024
_HOLDER = re.compile(
    r"readings?|measurements?|metrics|records|samples|data|payload|body|values|items|events|messages|telemetry"
    r"|observations|points|results|batch|tags"
)
_encode = msgspec.json.encode


class Reading(msgspec.Struct, gc=False):
    document: Document
    texts: list[bytes]
    sensor: str | None = None
    time: Value = None
    """The sensor and time that came with it, for when `document` has none."""
    metrics: dict[str, Value] | None = None
    """Values to be joined with the sensor's latest of other metrics."""


class Unpacker:
    """Reads the messages of one batch, and decides once for each layout of keys."""

    def __init__(self, settings: Settings) -> None:
        self.left_out: dict[str, str] = {}
        """Fields that go no further, and why."""
        self._settings = settings
        self._wanted = [*settings.include, *settings.kind]
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._noted: set[tuple[str, ...]] = set()
        self._found: list[Reading] = []
        self._key: str | None = None
        self._repeated_bytes = 0

    def unpack(self, documents: list[Document], texts: list[bytes], key: str | None) -> list[Reading]:
        """Return the readings of one message, or raise `Refusal`."""
        self._found, self._key, self._repeated_bytes = [], key, 0
        self._visit_all(documents, texts, "", None, None, 1)
        limit_readings(len(self._found))
        if not self._found:
            raise Refusal("no_payload", "a SenML pack with no values")
        return self._found

    def _visit_all(
        self,
        items: list[Document],
        texts: list[bytes],
        prefix: str,
        sensor: str | None,
        time: Value,
        depth: int,
    ) -> None:
        if senml.is_senml(items):
            self._read_senml(items, texts, sensor, time)
        else:
            for item, text in zip(items, texts, strict=True):
                self._visit(item, text, prefix, sensor, time, depth)

    def _visit(
        self, document: Document, text: bytes, prefix: str, sensor: str | None, time: Value, depth: int
    ) -> None:
        _limit_depth(depth)
        layout = self._layout(document)
        if layout.envelope and self._open(layout.envelope, document, text, prefix, sensor, time, depth):
            return
        if self._is_metric(document, layout):
            self._read_metric(document, layout, text, prefix, sensor, time)
            return
        if (lifted := _lift_value(document, layout)) and self._is_metric(lifted, self._layout(lifted)):
            self._read_metric(lifted, self._layout(lifted), text, prefix, sensor, time)
            return
        rest, lists = self._take_lists(document, depth)
        if not lists:
            self._found.append(Reading(_under(prefix, document), [text], sensor, time))
            return
        sensor = _first_word(rest.get(key) for key in layout.sensors) or sensor
        time = first_value(rest.get(key) for key in layout.times) or time
        shared_bytes = len(_encode(rest))
        for key, items in lists:
            self._repeated_bytes += len(items) * shared_bytes
            if self._repeated_bytes > MAX_REPEATED_BYTES:
                raise Refusal("too_large", f"its readings come to over {MAX_REPEATED_BYTES:,} bytes")
            limit_readings(len(self._found) + len(items))
            # A gateway lists each device's readings under the device's name.
            owner = sensor if rest or _HOLDER.fullmatch(names.snake_case(key)) else to_word(key)
            start = len(self._found)
            if not senml.is_senml(items) and not self._is_metric(items[0], self._layout(items[0])):
                items = [rest | item for item in items]
            self._visit_all(items, list(map(_encode, items)), prefix, owner, time, depth + 1)
            for reading in self._found[start:]:
                if reading.metrics is not None:
                    reading.document = _under(prefix, rest) | reading.document

    def _layout(self, document: Document) -> Layout:
        keys = tuple(document)
        if keys not in self._layouts:
            self._layouts[keys] = layout_of(document, self._settings)
        return self._layouts[keys]

    def _open(
        self,
        envelope: Envelope,
        document: Document,
        text: bytes,
        prefix: str,
        sensor: str | None,
        time: Value,
        depth: int,
    ) -> bool:
        """Read the payload. Return False if this is no envelope after all."""
        for path in envelope.payloads:
            if items := _as_objects(dig(document, path)):
                break
        else:
            if envelope.certain or document.get(envelope.payloads[0], False) in (None, {}):
                raise Refusal("no_payload", f"a {envelope.name} message with no reading in {prefix}{path}")
            return False
        sensor = _first_word(_as_id(dig(document, each)) for each in envelope.sensors) or sensor
        time = first_value(dig(document, each) for each in envelope.times) or time
        self._note(document, prefix, path, f"the {envelope.name} envelope", envelope.sensors, envelope.times)
        start = len(self._found)
        name = document.get("name") or document.get("measurement")
        if path == "fields" and items[0].keys() == {"value"} and isinstance(name, str):
            self._add_metric(name, items[0]["value"], text, sensor, time)
        else:
            # Line protocol has no paths: its fields go by their own names.
            inner = "" if self._settings.encoding == "influx" else f"{prefix}{path}."
            texts = [text] if len(items) == 1 else list(map(_encode, items))
            self._visit_all(items, texts, inner, sensor, time, depth + 1)
        self._keep_wanted(document, prefix, start, path + ".")
        return True

    def _is_metric(self, document: Document, layout: Layout) -> bool:
        return (
            layout.metric is not None
            and isinstance(document[layout.metric], str | int)
            and not isinstance(document[layout.value], dict | list)
            and not any(type(document[key]) in (int, float) for key in layout.rivals)
        )

    def _read_metric(
        self, document: Document, layout: Layout, text: bytes, prefix: str, sensor: str | None, time: Value
    ) -> None:
        name = str(document[layout.metric or ""]).strip()
        sensor = _first_word(map(document.get, layout.sensors)) or sensor
        if sensor and sensor.endswith(name) and sensor[-len(name) - 1 :].startswith((".", "/")):
            sensor = sensor[: -len(name) - 1]  # A node's id, such as Oven.temp, ends with its metric.
        if layout.metric == "entity_id":
            is_total = dig(document, "attributes.state_class") in ("total", "total_increasing")
            name += names.TOTAL if is_total else ""
        elif sensor is None and "/" in name.strip("/"):
            sensor, _, name = name.strip("/").rpartition("/")
        elif sensor is None:
            owners = (_as_id(document[key]) for key in layout.owners)
            sensor = _first_word(each for each in owners if not looks_like_time(str(each)))
            sensor = sensor or (self._key or "").removesuffix(name).rstrip("/.:_-|") or None
        self._note(document, prefix, layout.value, "a one-metric message", layout.sensors, layout.times)
        time = first_value(map(document.get, layout.times)) or time
        self._add_metric(name, document[layout.value], text, to_word(sensor), time)
        self._keep_wanted(document, prefix, len(self._found) - 1, layout.value)

    def _read_senml(
        self, records: list[Document], texts: list[bytes], sensor: str | None, time: Value
    ) -> None:
        for (sender, moment), values in senml.resolve(records, texts, sensor or self._key).items():
            start = len(self._found)
            for name, value, text in values:
                self._add_metric(name, value, text, sender, moment)
            if moment < senml.ABSOLUTE_TIME:
                for reading in self._found[start:]:
                    reading.time = time

    def _add_metric(self, name: str, value: Any, text: bytes, sensor: str | None, time: Value) -> None:
        """Metrics of one message that share their sensor and time are one reading."""
        if len(name) > MAX_PATH_LENGTH:
            raise Refusal("name_too_long", f"a metric's name is over {MAX_PATH_LENGTH} characters long")
        if type(value) is int:
            value = to_number(value)
        elif type(value) is str:
            value = value[:MAX_WORD_LENGTH]
        if isinstance(value, dict | list) or (type(value) is float and not math.isfinite(value)):
            value = None
        last = self._found[-1] if self._found else None
        if last and last.metrics and (last.sensor, last.time) == (sensor, time) and name not in last.metrics:
            last.metrics[name] = value
            last.texts.append(text)
        else:
            self._found.append(Reading({}, [text], sensor, time, {name: value}))

    def _take_lists(
        self, document: Document, depth: int
    ) -> tuple[Document, list[tuple[str, list[Document]]]]:
        """Part an object into its lists of readings and the rest."""
        _limit_depth(depth)
        lists: list[tuple[str, list[Document]]] = []
        if CONTAINERS.isdisjoint(map(type, document.values())):
            return document, lists
        rest: Document = {}
        only_lists = all(map(is_list_of_objects, document.values()))
        for key, value in document.items():
            if not isinstance(value, dict | list) or names.reason_to_ignore(key + ".0"):
                rest[key] = value
            elif isinstance(value, list):
                if is_list_of_objects(value) and (
                    (only_lists and depth == 1) or self._are_readings(key, value)
                ):
                    lists.append((key, value))
                else:
                    rest[key] = value
            elif _HOLDER.fullmatch(key) and self._is_metric(value, self._layout(value)):
                lists.append((key, [value]))
            else:
                inner, deeper = self._take_lists(value, depth + 1)
                lists += deeper
                if inner or not deeper:
                    rest[key] = inner
        return rest, lists

    def _are_readings(self, key: str, items: list[Document]) -> bool:
        layout = self._layout(items[0])
        return bool(
            _HOLDER.fullmatch(names.snake_case(key))
            or layout.envelope
            or layout.sensors
            or layout.times
            or self._is_metric(items[0], layout)
            or senml.is_senml(items)
        )

    def _keep_wanted(self, document: Document, prefix: str, start: int, payload: str) -> None:
        """Settings may name a field that would be left out."""
        for name in self._wanted:
            path = name.removeprefix(prefix)
            if not path.startswith(payload) and (value := dig(document, path)) is not None:
                for reading in self._found[start:]:
                    reading.document = reading.document | {name: value}

    def _note(
        self,
        document: Document,
        prefix: str,
        payload: str,
        wrapper: str,
        sensors: Sequence[str],
        times: Sequence[str],
    ) -> None:
        if (keys := (prefix, *document)) in self._noted or len(self.left_out) >= _MOST_NOTES:
            return
        self._noted.add(keys)
        try:
            paths: Iterable[str] = Flattened([document]).columns
        except Refusal:
            return  # What is left out need not keep to the limits.
        for path in paths:
            if not (path + ".").startswith(payload + ".") and prefix + path not in self._wanted:
                places = path, path.rpartition(".")[0]
                use = (
                    "the sensor in"
                    if set(places) & set(sensors)
                    else "the time in"
                    if path in times
                    else "part of"
                )
                self.left_out[prefix + path] = f"{use} {wrapper}"


def _lift_value(document: Document, layout: Layout) -> Document | None:
    """OPC UA puts a metric's value in an object, beside its time and status."""
    inner = document[layout.value] if layout.metric else None
    if not isinstance(inner, dict) or not (key := next(filter(is_value_key, inner), None)):
        return None
    beside = {name: value for name, value in inner.items() if name != key}
    return beside | document | {layout.value: inner[key]}


def _limit_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep")


def _under(prefix: str, document: Document) -> Document:
    return {prefix[:-1]: document} if prefix else document


def _as_objects(payload: Any) -> list[Document]:
    if isinstance(payload, str):
        try:
            payload = msgspec.json.decode(payload)
        except (ValueError, RecursionError):
            return []
    return [payload] if payload and type(payload) is dict else payload if is_list_of_objects(payload) else []


def _as_id(value: Any) -> Any:
    if type(value) is not dict:
        return value
    keys = names.sensor_fields(value)[:1] or sorted(value)
    return "/".join(filter(None, (_first_word([value[key]]) for key in keys)))


def _first_word(values: Iterable[Any]) -> str | None:
    for value in values:
        if type(value) in (str, int, float) and (word := to_word(value)):
            return word
    return None
