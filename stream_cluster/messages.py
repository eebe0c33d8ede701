"""What the engine takes in and gives back. Light to import, and free of any Kafka client."""

from typing import Literal

import msgspec

Headers = list[tuple[str, bytes | None]]
Reason = Literal[
    "wrong_encoding",
    "invalid_json",
    "invalid_influx",
    "invalid_avro",
    "unknown_schema",
    "unusable_schema",
    "not_a_reading",
    "no_payload",
    "too_large",
    "too_many_readings",
    "too_deep",
    "too_many_fields",
    "name_too_long",
]


class Batch(msgspec.Struct):
    """Consecutive messages of one partition, as parallel lists."""

    topic: str
    partition: int
    offsets: list[int]
    values: list[bytes | None]
    keys: list[bytes | None]
    headers: list[Headers | None]
    timestamps: list[int]
    """Milliseconds since the epoch, or -1 if unknown."""

    @classmethod
    def from_lines(cls, numbers: list[int], values: list[bytes | None]) -> "Batch":
        """Messages from a file. They have no topic, and their offsets are line numbers."""
        count = len(values)
        return cls("", 0, numbers, values, [None] * count, [None] * count, [-1] * count)


class DeadLetter(msgspec.Struct):
    """A message that gave no reading, and why."""

    index: int
    """The message's place in its batch."""
    reason: Reason
    detail: str
