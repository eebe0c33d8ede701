"""Where the engine's outcome goes."""

from collections.abc import Mapping, Sequence

from stream_cluster.engine import Outcome
from stream_cluster.kafka.interface import Producer
from stream_cluster.messages import Batch, DeadLetter, Headers
from stream_cluster.readings.reader import pick
from stream_cluster.records import EventRecord
from stream_cluster.worker.fitting import Columns, cut_off, drop_bulk, fit
from stream_cluster.worker.layout import Topics


class Output:
    def __init__(self, producer: Producer, topics: Topics, rooms: Mapping[str, int], width: int) -> None:
        """`width` is the number of partitions of the output topic."""
        self._producer, self._topics, self._rooms, self._width = producer, topics, rooms, width
        self.unsettled_bytes = 0
        """The size of the values sent, for the caller to set back when they are committed."""

    def send(self, batch: Batch, outcome: Outcome) -> None:
        """Send the labels to the output partition for the batch's, and the rest to their own topics."""
        topics, rooms = self._topics, self._rooms
        if outcome.labels:
            keys = pick(batch.keys, outcome.origins)
            headers = pick(batch.headers, outcome.origins) if any(batch.headers) else None
            labels = Columns(outcome.labels, keys, headers)
            labels = fit(labels, rooms[topics.output], drop_bulk, outcome.origins)
            self._send(topics.output, labels, batch.partition % self._width)
        if outcome.dead_letters:
            origins = [letter.index for letter in outcome.dead_letters]
            letters = Columns(
                [batch.values[index] or b"" for index in origins],
                [batch.keys[index] for index in origins],
                [batch.headers[index] for index in origins],
            )
            facts = [_dead_letter_headers(batch, letter) for letter in outcome.dead_letters]
            self._send(topics.dead_letters, fit(letters, rooms[topics.dead_letters], cut_off, origins, facts))
        self.send_events(outcome.events)

    def send_events(self, events: Sequence[EventRecord]) -> None:
        if events:
            topic, models = self._topics.events, [event.model.encode() for event in events]
            records = Columns([event.encode() for event in events], models, None)
            self._send(topic, fit(records, self._rooms[topic], drop_bulk, range(len(events))))

    def _send(self, topic: str, messages: Columns, partition: int = 0) -> None:
        self._producer.send(topic, *messages, partition=partition)
        self.unsettled_bytes += sum(map(len, messages.values))


def _dead_letter_headers(batch: Batch, letter: DeadLetter) -> Headers:
    """Origin and reason go in headers, so that the message itself is unchanged and can be sent again."""
    facts = {
        "topic": batch.topic,
        "partition": batch.partition,
        "offset": batch.offsets[letter.index],
        "reason": letter.reason,
        "detail": letter.detail,
    }
    return [(f"stream-cluster.{name}", str(fact).encode(errors="replace")) for name, fact in facts.items()]
