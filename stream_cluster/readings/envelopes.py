"""The envelopes that platforms put around a reading. Only the payload holds measurements."""

from typing import Any, NamedTuple


class Envelope(NamedTuple):
    name: str
    markers: set[str]
    """Keys that are all present at its top level."""
    payloads: tuple[str, ...]
    sensors: tuple[str, ...] = ()
    """Paths of the sender's id, best first. An object's values together make one id."""
    times: tuple[str, ...] = ()
    certain: bool = True
    """False if a plain reading might have the same keys. Then a message with no payload is a plain one."""


ENVELOPES = (
    Envelope(
        "The Things Stack",
        {"end_device_ids"},
        ("uplink_message.decoded_payload",),
        ("end_device_ids.device_id", "end_device_ids.dev_eui"),
        ("received_at", "uplink_message.received_at"),
    ),
    Envelope(
        "ChirpStack",
        {"deviceInfo", "deduplicationId"},
        ("object",),
        ("deviceInfo.deviceName", "deviceInfo.devEui"),
        ("time",),
    ),
    Envelope("ChirpStack 3", {"applicationID", "devEUI"}, ("object", "objectJSON"), ("deviceName", "devEUI")),
    Envelope("Helium", {"dev_eui", "hotspots"}, ("decoded.payload",), ("name", "dev_eui"), ("reported_at",)),
    Envelope("CloudEvents", {"specversion", "source", "type"}, ("data",), ("subject", "source"), ("time",)),
    Envelope("Kafka Connect", {"schema", "payload"}, ("payload",), certain=False),
    Envelope("Debezium", {"after", "op", "source"}, ("after",), times=("ts_ms",)),
    Envelope("Telegraf", {"fields", "name"}, ("fields",), ("tags",), ("timestamp",), certain=False),
    Envelope("InfluxDB", {"fields", "measurement"}, ("fields",), ("tags",), ("time",), certain=False),
)
SENSOR_HEADERS = ("ce_subject", "ce_source")
TIME_HEADERS = ("ce_time",)


def dig(document: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        if type(document) is dict:
            document = document.get(key)
        elif type(document) is list and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return None
    return document
