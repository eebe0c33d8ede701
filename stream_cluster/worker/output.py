"""Where the engine's outcome goes."""

from collections.abc import Mapping

from stream_cluster.engine import Outcome
from stream_cluster.kafka.interface import Producer
from stream_cluster.messages import Batch, DeadLetter, Headers
from stream_cluster.worker.fitting import Columns, cut_off, drop_bulk, fit
from stream_cluster.worker.layout import Topics


def send_outcome(
    producer: Producer,
    topics: Topics,
    rooms: Mapping[str, int],
    partition: int,
    batch: Batch,
    outcome: Outcome,
) -> None:
    """Send the labels to `partition` of the output topic, and the rest to their own topics."""
    if outcome.labels:
        keys = [batch.keys[index] for index in outcome.origins]
        headers = [batch.headers[index] for index in outcome.origins] if any(batch.headers) else None
        labels = fit(Columns(outcome.labels, keys, headers), rooms[topics.output], drop_bulk, outcome.origins)
        producer.send(topics.output, *labels, partition=partition)
    if outcome.dead_letters:
        origins = [letter.index for letter in outcome.dead_letters]
        letters = Columns(
            [batch.values[index] or b"" for index in origins],
            [batch.keys[index] for index in origins],
            [batch.headers[index] for index in origins],
        )
        facts = [_dead_letter_headers(batch, letter) for letter in outcome.dead_letters]
        letters = fit(letters, rooms[topics.dead_letters], cut_off, origins, facts)
        producer.send(topics.dead_letters, *letters, partition=0)
    if outcome.events:
        models = [event.model.encode() for event in outcome.events]
        events = Columns([event.encode() for event in outcome.events], models, None)
        events = fit(events, rooms[topics.events], drop_bulk, range(len(models)))
        producer.send(topics.events, *events, partition=0)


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
