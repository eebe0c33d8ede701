"""Influx line protocol. Each line becomes the JSON that Telegraf would have sent for it."""

import re
from itertools import islice

import msgspec
from line_protocol_parser import LineFormatError, parse_line  # type: ignore[import-untyped]

from stream_cluster.readings.decoding import MAX_READINGS, Readings, Refusal, limit_readings, unreadable

# A line break inside a quoted value does not end its line.
_LINE = re.compile(rb'^[ \t]*+(?![#\s])(?:="(?:[^"\\]|\\[\s\S])*+"|\\.|.)++', re.MULTILINE)


def read_influx(value: bytes) -> Readings:
    lines = [match[0].strip() for match in islice(_LINE.finditer(value), MAX_READINGS + 1)]
    limit_readings(len(lines))
    readings: Readings = []
    for number, line in enumerate(lines, 1):
        try:
            point = parse_line(line.decode())
        except (LineFormatError, ValueError, OverflowError) as error:
            if readings:
                raise Refusal("invalid_influx", f"point {number} is not line protocol: {error}") from None
            raise unreadable(value, "influx", "invalid_influx", f"not line protocol: {error}") from None
        if point:
            document = {"fields": point["fields"], "name": point["measurement"], "tags": point["tags"]}
            if point["time"] is not None:
                document["timestamp"] = point["time"]
            readings.append((document, msgspec.json.encode(document)))
    if not readings:
        raise Refusal("not_a_reading", "the message holds no line of line protocol")
    return readings
