"""The topics that a worker uses."""

import re
import zlib
from typing import NamedTuple, Self

from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import DEFAULT_TOPIC_LIMIT, MAX_MESSAGE_BYTES, Client
from stream_cluster.kafka.topics import ensure_topic, require_topic
from stream_cluster.settings import Settings

# A label record holds its reading, so it outgrows a limit that the reading met.
ROOMY = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
# Kafka never compacts the segment that it is writing, so small segments keep the topic small.
COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(16 << 20), "min.cleanable.dirty.ratio": "0.1"}
# The leader reads samples within moments, so they are kept only to outlast an outage.
SHORT_LIVED = {
    **ROOMY,
    "cleanup.policy": "delete",
    "retention.ms": str(7 * 24 * 3600 * 1000),
    "retention.bytes": str(256 << 20),
    "segment.bytes": str(64 << 20),
}
LEAST_LIMIT = 16 << 10  # A shortened record always fits in this.


class Partitions(NamedTuple):
    input: int
    output: int
    joins: int


class Topics(NamedTuple):
    input: str
    output: str
    dead_letters: str
    events: str
    state: str
    model: str
    samples: str
    joins: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        source, output = settings.required("input_topic"), settings.required("output_topic")
        own = (_group_topic(settings.consumer_group, use) for use in ("state", "model", "samples", "joins"))
        topics = cls(source, output, f"{output}.dead-letters", events_topic(output), *own)
        if source in topics[1:]:
            raise UserError(f"The worker writes to {source!r}, so it cannot be the input topic too.")
        return topics

    def prepare(self, client: Client) -> Partitions:
        """Create the worker's own topics where they are missing."""
        inputs = require_topic(client, self.input)
        outputs = ensure_topic(client, self.output, inputs, ROOMY)
        ensure_topic(client, self.dead_letters, 1, ROOMY)
        ensure_topic(client, self.events, 1, ROOMY)
        ensure_topic(client, self.state, 1, COMPACTED)
        ensure_topic(client, self.model, 1, COMPACTED)
        ensure_topic(client, self.samples, 1, SHORT_LIVED)
        return Partitions(inputs, outputs, ensure_topic(client, self.joins, inputs, COMPACTED))

    def widths(self, client: Client) -> Partitions:
        """As `prepare`, but with one request when all the topics are there."""
        found = client.topics()
        if all(map(found.get, self)):
            return Partitions(found[self.input], found[self.output], found[self.joins])
        return self.prepare(client)

    def rooms(self, client: Client) -> dict[str, int]:
        """The bytes of key, headers and value that a message may have, in each topic for results."""
        names = [self.output, self.dead_letters, self.events, self.samples]
        limits = dict.fromkeys(names, DEFAULT_TOPIC_LIMIT) | client.size_limits(names)
        for name, limit in limits.items():
            if limit < LEAST_LIMIT:
                raise UserError(f"The topic {name!r} needs a max.message.bytes of {LEAST_LIMIT} or more.")
        # The margin is for Kafka's framing, and for data that grows when it is compressed.
        return {name: min(limit, MAX_MESSAGE_BYTES) * 99 // 100 - 1024 for name, limit in limits.items()}


def events_topic(output: str) -> str:
    return f"{output}.events"


def state_topic(group: str) -> str:
    return _group_topic(group, "state")


def _group_topic(group: str, use: str) -> str:
    """The model goes with the group's offsets, so it is named after the group. Any text can name a group."""
    name = re.sub(r"[^A-Za-z0-9._-]", "-", group)[:230]
    return f"{name}.{use}" if name == group else f"{name}-{zlib.crc32(group.encode()):08x}.{use}"
