"""Where the engine's outcome goes."""

from stream_cluster.engine import Outcome
from stream_cluster.kafka.interface import Producer
from stream_cluster.messages import Batch, DeadLetter, Headers
from stream_cluster.worker.layout import Topics


def send_outcome(producer: Producer, topics: Topics, partition: int, batch: Batch, outcome: Outcome) -> None:
    """Send the labels to `partition` of the output topic, and the rest to their own topics."""
    if outcome.labels:
        keys = [batch.keys[index] for index in outcome.origins]
        headers = [batch.headers[index] for index in outcome.origins] if any(batch.headers) else None
        producer.send(topics.output, outcome.labels, keys, headers, partition)
    if letters := outcome.dead_letters:
        producer.send(
            topics.dead_letters,
            [batch.values[letter.index] or b"" for letter in letters],
            [batch.keys[letter.index] for letter in letters],
            [_dead_letter_headers(batch, letter) for letter in letters],
            partition=0,
        )
    if outcome.events:
        models = [event.model.encode() for event in outcome.events]
        producer.send(topics.events, [event.encode() for event in outcome.events], models, partition=0)


def _dead_letter_headers(batch: Batch, letter: DeadLetter) -> Headers:
    """Origin and reason go in headers, so that the message itself is unchanged and can be sent again."""
    facts = {
        "topic": batch.topic,
        "partition": batch.partition,
        "offset": batch.offsets[letter.index],
        "reason": letter.reason,
        "detail": letter.detail,
    }
    return [
        *(batch.headers[letter.index] or ()),
        *((f"stream-cluster.{name}", str(fact).encode(errors="replace")) for name, fact in facts.items()),
    ]
