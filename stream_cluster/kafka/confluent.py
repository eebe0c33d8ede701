"""The interface on confluent-kafka."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from stream_cluster.kafka import interface
from stream_cluster.kafka.deadline import clean_up, within
from stream_cluster.kafka.interface import CALL_TIMEOUT, Assignment, Committed, Refused, Retriable
from stream_cluster.kafka.security import Security
from stream_cluster.messages import Batch, Headers
from stream_cluster.settings import Settings

T = TypeVar("T")
Open = Callable[[Any, Mapping[str, Any]], Any]

FIRST_TRY_SECONDS = 2.0  # A wrong password shows by then.
POLL_MESSAGES = 5_000
FETCH_WAIT_MS = 100
GATHER_SECONDS = 0.05  # `consume` waits out its whole timeout unless it can fill the batch.

# The library writes even a routine fencing to standard error. What matters reaches us as an exception.
_SILENT = logging.getLogger("librdkafka")
_SILENT.disabled = True

# librdkafka's own flags speak of one client instance: a fenced producer is "fatal", though a new one works.
_REFUSALS = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._AUTHENTICATION,
    KafkaError._INVALID_ARG,
    KafkaError._UNSUPPORTED_FEATURE,
}


@contextmanager
def _trying(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        kind = Refused if error.code() in _REFUSALS else Retriable
        raise kind(f"Could not {action}: {error.str()}") from exception


def _is_wrong_login(error: KafkaError) -> bool:
    """The same code reports a connection that broke during the login, with a cause marked as local."""
    return error.code() == KafkaError._AUTHENTICATION and "Local:" not in error.str()


def _headers(messages: list[Message]) -> list[Any]:
    """The library gives none of a message's headers if a name is not UTF-8. Asking it twice is unsafe."""
    found: list[Any] = []
    remaining = map(Message.headers, messages)
    while True:
        try:
            found.extend(remaining)
            return found
        except (SystemError, UnicodeDecodeError):
            found.append([("stream-cluster.unreadable-headers", b"a name is not UTF-8")])


def _is_embedded(admin: AdminClient, topic: str) -> bool:
    return str(admin.list_topics(topic, CALL_TIMEOUT).cluster_id).startswith("mockCluster")


class ConfluentClient:
    def __init__(self, settings: Settings) -> None:
        self._security = Security(settings)
        security = {
            "security.protocol": self._security.protocol,
            "ssl.ca.location": settings.tls_ca_file,
            "ssl.certificate.location": settings.tls_cert_file,
            "ssl.key.location": settings.tls_key_file or settings.tls_cert_file,
            "ssl.key.password": settings.tls_key_password,
            "sasl.mechanism": self._security.mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.sasl_password,
        }
        self._options = settings.client_options
        self._config: dict[str, Any] = {
            "bootstrap.servers": settings.bootstrap_servers,
            "client.id": "stream-cluster",
            "log_level": 0,
            "logger": _SILENT,
            "reconnect.backoff.max.ms": 1_000,
            "socket.nagle.disable": True,
            "allow.auto.create.topics": False,
            **{name: value for name, value in security.items() if value},
        }

    def _open(self, kind: Callable[[dict[str, Any]], T], tuning: Mapping[str, Any]) -> T:
        try:
            return kind({**self._config, **tuning, **self._options})
        except (KafkaException, TypeError, ValueError) as error:
            problem = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise Refused(f"confluent-kafka refuses its options: {self._security.redact(problem)}") from None

    def topics(self) -> dict[str, int]:
        errors: list[KafkaError] = []  # The reason for a failed connection comes only by this callback.
        admin = self._open(AdminClient, {"error_cb": errors.append})
        deadline = time.monotonic() + CALL_TIMEOUT
        wait = FIRST_TRY_SECONDS
        while True:
            with suppress(KafkaException):
                return {
                    name: len(each.partitions)
                    for name, each in admin.list_topics(timeout=wait).topics.items()
                }
            admin.poll(0)
            causes = (each for each in errors if each.code() != KafkaError._ALL_BROKERS_DOWN)
            failure = self._security.no_connection((each.str(), _is_wrong_login(each)) for each in causes)
            wait = deadline - time.monotonic()
            if isinstance(failure, Refused) or wait < FIRST_TRY_SECONDS:
                raise failure

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        admin = self._open(AdminClient, {})
        request = [NewTopic(name, partitions, config=dict(config))]
        with _trying(f"create the topic {name!r}"):
            try:
                admin.create_topics(request, request_timeout=CALL_TIMEOUT)[name].result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def size_limits(self, topics: Sequence[str]) -> dict[str, int]:
        admin = self._open(AdminClient, {})
        limits = {}
        with _trying("get the topics' size limits"):
            if _is_embedded(admin, topics[0]):
                return {}
            request = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
            for resource, answer in admin.describe_configs(request, request_timeout=CALL_TIMEOUT).items():
                error = answer.exception()
                if error and error.args[0].code() in _REFUSALS:
                    continue
                if entry := answer.result().get("max.message.bytes"):
                    limits[resource.name] = int(entry.value)
        return limits

    def cleanup_policy(self, topic: str) -> str | None:
        admin = self._open(AdminClient, {})
        with _trying(f"get the settings of {topic!r}"):
            if _is_embedded(admin, topic):
                return None
            request = [ConfigResource(ResourceType.TOPIC, topic)]
            (answer,) = admin.describe_configs(request, request_timeout=CALL_TIMEOUT).values()
            return str(answer.result()["cleanup.policy"].value)

    def members(self, group: str) -> int:
        admin = self._open(AdminClient, {})
        with _trying(f"describe the group {group!r}"):
            answer = admin.describe_consumer_groups([group], request_timeout=CALL_TIMEOUT)[group]
            return len(answer.result().members)

    def join(self, group: str, topic: str) -> interface.Membership:
        return _Membership(self._open, group, topic)

    def reader(self, topic: str, group: str | None = None) -> interface.Reader:
        return _Reader(self._open, topic, group)

    def producer(
        self, transactional_id: str | None = None, batch_bytes: int = interface.BATCH_BYTES
    ) -> interface.Producer:
        return _Producer(self._open, transactional_id, batch_bytes)


class _Membership:
    def __init__(self, open_client: Open, group: str, topic: str) -> None:
        self._group = group
        self._assignment: Assignment | None = None
        self._consumer: Consumer = open_client(
            Consumer,
            {
                "group.id": group,
                "enable.auto.commit": False,
                "session.timeout.ms": interface.SESSION_TIMEOUT_MS,
                "heartbeat.interval.ms": interface.HEARTBEAT_MS,
                "topic.metadata.refresh.interval.ms": interface.NEW_PARTITIONS_MS,
            },
        )
        self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])
        numbers = frozenset(each.partition for each in partitions)
        self._assignment = Assignment(numbers, consumer.consumer_group_metadata())

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._assignment = None

    def poll(self) -> Assignment | None:
        deadline = time.monotonic() + interface.JOIN_WAIT
        with _trying(f"join the group {self._group!r}"):
            while True:
                message = self._consumer.poll(0 if self._assignment else 0.02)
                if message is not None:
                    raise KafkaException(message.error())
                if self._assignment or time.monotonic() > deadline:
                    return self._assignment

    def close(self) -> None:
        clean_up(self._consumer.close)


class _Reader:
    def __init__(self, open_client: Open, topic: str, group: str | None) -> None:
        self._topic = topic
        self._has_group = group is not None
        self._starts: Mapping[int, int] = {}
        self._consumer: Consumer = open_client(
            Consumer,
            {
                "group.id": group or "stream-cluster",  # Required, though a reader never joins or commits.
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": FETCH_WAIT_MS,
                "fetch.queue.backoff.ms": 10,
                "queued.max.messages.kbytes": 16_384,
            },
        )

    def bounds(self, partition: int) -> tuple[int, int]:
        with _trying(f"get the offsets of {self._topic!r}"):
            return self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), CALL_TIMEOUT)

    def committed(self, partitions: Iterable[int]) -> dict[int, Committed]:
        with _trying("get the group's offsets"):
            found = self._consumer.committed(
                [TopicPartition(self._topic, p) for p in partitions], CALL_TIMEOUT
            )
            for each in found:
                if each.error is not None:
                    raise KafkaException(each.error)
        return {
            each.partition: Committed(each.offset, each.metadata or "") for each in found if each.offset >= 0
        }

    def start(self, offsets: Mapping[int, int]) -> None:
        self._starts = dict(offsets)
        self._consumer.assign([TopicPartition(self._topic, p, offset) for p, offset in offsets.items()])

    def poll(self, timeout: float) -> list[Batch]:
        with _trying(f"read {self._topic!r}"):
            messages = self._consumer.consume(POLL_MESSAGES, min(timeout, GATHER_SECONDS))
            if errors := list(filter(None, map(Message.error, messages))):
                for error in errors:
                    # The library looks up even a reader's unused group, and reads on if that is refused.
                    if self._has_group or error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                        raise KafkaException(error)
                messages = [message for message in messages if not message.error()]
        if messages and len(self._starts) == 1:
            return [self._batch(next(iter(self._starts)), messages)]
        partition_of: Any = Message.partition
        messages.sort(key=partition_of)
        return [self._batch(partition, list(run)) for partition, run in groupby(messages, partition_of)]

    def _batch(self, partition: int, messages: list[Message]) -> Batch:
        def column(getter: Any) -> list[Any]:
            return list(map(getter, messages))

        return Batch(
            topic=self._topic,
            partition=partition,
            offsets=column(Message.offset),
            values=column(Message.value),
            keys=column(Message.key),
            headers=_headers(messages),
            timestamps=list(map(itemgetter(1), map(Message.timestamp, messages))),
        )

    def position(self, partition: int) -> int:
        (found,) = self._consumer.position([TopicPartition(self._topic, partition)])
        return found.offset if found.offset >= 0 else self._starts[partition]

    def lag(self, partition: int) -> int | None:
        _, end = self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)
        return max(0, end - self.position(partition)) if end >= 0 else None

    def close(self) -> None:
        clean_up(self._consumer.close)


class _Producer:
    def __init__(self, open_client: Open, transactional_id: str | None, batch_bytes: int) -> None:
        failures: list[tuple[KafkaError, str | None]] = []
        config: dict[str, Any] = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "message.max.bytes": interface.MAX_MESSAGE_BYTES,
            "batch.size": batch_bytes,
            "message.timeout.ms": int(CALL_TIMEOUT * 1000),
            "queue.buffering.max.kbytes": 65_536,
            "retry.backoff.ms": interface.RETRY_BACKOFF_MS,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: failures.append((error, message.topic())),
        }
        if transactional_id:
            config["transactional.id"] = transactional_id
            config["transaction.timeout.ms"] = interface.TRANSACTION_TIMEOUT_MS
        self._failures = failures
        self._in_transaction = False
        self._known_topics: set[str] = set()
        self._producer: Producer = open_client(Producer, config)
        if transactional_id:
            with _trying("start transactions"):
                self._producer.init_transactions(CALL_TIMEOUT)

    def send(
        self,
        topic: str,
        values: Sequence[bytes],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> None:
        produce: Any = self._producer.produce
        target = -1 if partition is None else partition
        with self._reporting_failures(), _trying(f"write to {topic!r}"):
            if topic not in self._known_topics:
                # Left to itself, librdkafka may wait a second before it looks up a new topic.
                self._producer.list_topics(topic, CALL_TIMEOUT)
                self._known_topics.add(topic)
            for value, key, header in zip(
                values, keys or repeat(None), headers or repeat(None), strict=False
            ):
                while True:
                    try:
                        if header:
                            produce(topic, value, key, target, headers=header)
                        else:  # A keyword argument slows the call.
                            produce(topic, value, key, target)
                        break
                    except BufferError:
                        self.flush()

    def flush(self) -> None:
        with self._reporting_failures(), _trying("deliver the messages"):
            if self._producer.flush(CALL_TIMEOUT):
                raise Retriable(f"Kafka did not take the messages within {CALL_TIMEOUT:g} seconds.")

    def begin(self) -> None:
        with _trying("begin a transaction"):
            self._producer.begin_transaction()
        self._in_transaction = True

    def commit(self, topic: str, offsets: Mapping[int, Committed], assignment: Assignment) -> None:
        positions = [TopicPartition(topic, p, offset, note) for p, (offset, note) in offsets.items()]

        def finish() -> None:
            self._producer.send_offsets_to_transaction(positions, assignment.group_metadata, CALL_TIMEOUT)
            self._producer.commit_transaction(CALL_TIMEOUT)

        with self._reporting_failures(), _trying("commit"):
            within(CALL_TIMEOUT, finish)  # With the broker down, these calls outstay their own timeouts.
        self._in_transaction = False

    def commit_messages(self) -> None:
        with self._reporting_failures(), _trying("commit"):
            within(CALL_TIMEOUT, lambda: self._producer.commit_transaction(CALL_TIMEOUT))
        self._in_transaction = False

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        """A failed delivery is the cause of whatever fails after it, so it is the one to report."""
        try:
            yield
        finally:
            with _trying("write"):
                self._producer.poll(0)
            if self._failures:
                error, topic = max(self._failures, key=lambda failure: failure[0].code() in _REFUSALS)
                with _trying(f"write to {topic!r}"):
                    raise KafkaException(error)

    def close(self) -> None:
        if self._in_transaction:
            clean_up(lambda: self._producer.abort_transaction(interface.CLOSE_TIMEOUT))
        self._producer.purge(blocking=False)
