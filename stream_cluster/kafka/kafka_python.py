"""The interface on kafka-python."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer, errors  # type: ignore[import-untyped]
from kafka.admin import ConfigResource  # type: ignore[import-untyped]
from kafka.structs import OffsetAndMetadata, TopicPartition  # type: ignore[import-untyped]

from stream_cluster.kafka import interface
from stream_cluster.kafka.deadline import clean_up, within
from stream_cluster.kafka.header_names import tolerate_any_header_name
from stream_cluster.kafka.interface import CALL_TIMEOUT, Assignment, Committed, Refused, Retriable
from stream_cluster.kafka.security import Security
from stream_cluster.messages import Batch, Headers
from stream_cluster.settings import Settings

POLL_MESSAGES = 2_000
FETCH_WAIT_MS = 250  # An empty fetch costs this library enough to show in an idle worker.
UNFLUSHED_BYTES = 32 << 20  # The library's own buffer has no limit.
TIMEOUT_MS = int(CALL_TIMEOUT * 1000)

# The library logs each retry as an error. What matters reaches us as an exception.
logging.getLogger("kafka").setLevel(logging.CRITICAL)
_CONNECTIONS = logging.getLogger("kafka.net.manager")
_CONNECTIONS.setLevel(logging.WARNING)
_CONNECTIONS.propagate = False
_CONNECTIONS.addHandler(logging.NullHandler())
tolerate_any_header_name()

_WRONG_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_REFUSALS = (
    errors.ClusterAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidConfigurationError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.InvalidTransactionTimeoutError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.RecordListTooLargeError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)


@contextmanager
def _trying(action: str) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        kind = Refused if isinstance(error, _REFUSALS) else Retriable
        raise kind(f"Could not {action}: {error}") from error


@contextmanager
def _bootstrap_failures() -> Iterator[list[Exception]]:
    """Collect why connections fail. The library logs that, and raises only a timeout."""
    failures: list[Exception] = []

    def collect(record: logging.LogRecord) -> bool:
        failures.extend(each for each in record.args or () if isinstance(each, Exception))
        return True

    _CONNECTIONS.addFilter(collect)
    try:
        yield failures
    finally:
        _CONNECTIONS.removeFilter(collect)


def _typed_options(options: Mapping[str, str]) -> dict[str, object]:
    defaults = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    typed: dict[str, object] = {}
    for dotted, text in options.items():
        name = dotted.replace(".", "_")
        if name not in defaults:
            raise Refused(f"kafka-python has no option {name!r}.")
        if isinstance(defaults[name], bool):
            if text.lower() not in ("true", "false"):
                raise Refused(f"The client option {name} must be true or false.")
            typed[name] = text.lower() == "true"
        elif isinstance(defaults[name], int | float) or name.endswith("_bytes"):
            if not text.isdecimal():
                raise Refused(f"The client option {name} must be a whole number.")
            typed[name] = int(text)
        else:
            typed[name] = text
    return typed


class KafkaPythonClient:
    def __init__(self, settings: Settings) -> None:
        self._security = Security(settings)
        self._options = _typed_options(settings.client_options)
        self._config: dict[str, Any] = {
            "bootstrap_servers": settings.bootstrap_servers.replace(" ", "").split(","),
            "client_id": "stream-cluster",
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1_000,
            "security_protocol": self._security.protocol,
            "ssl_cafile": settings.tls_ca_file,
            "ssl_certfile": settings.tls_cert_file,
            "ssl_keyfile": settings.tls_key_file,
            "ssl_password": settings.tls_key_password,
            "sasl_mechanism": self._security.mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password,
        }

    def _open(self, kind: Any, **tuning: object) -> Any:
        options = {name: value for name, value in self._options.items() if name in kind.DEFAULT_CONFIG}
        with _bootstrap_failures() as failures:
            try:
                return kind(**self._config | tuning | options)
            except (errors.KafkaConfigurationError, AssertionError, TypeError) as error:
                raise Refused(
                    f"kafka-python refuses its options: {self._security.redact(str(error))}"
                ) from None
            except (errors.KafkaError, ValueError) as error:
                causes = [
                    each for each in [error, *failures] if not isinstance(each, errors.KafkaTimeoutError)
                ]
                raise self._security.no_connection(
                    (str(each), isinstance(each, _WRONG_LOGIN)) for each in causes
                ) from None

    def _admin(self) -> Any:
        return closing(self._open(KafkaAdminClient))

    def topics(self) -> dict[str, int]:
        with self._admin() as admin, _trying("list the topics"):
            found = within(CALL_TIMEOUT, admin.describe_topics)
        return {topic["name"]: len(topic["partitions"]) for topic in found}

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        request = {name: {"num_partitions": partitions, "configs": config}}
        with self._admin() as admin, _trying(f"create the topic {name!r}"):
            try:
                within(CALL_TIMEOUT, lambda: admin.create_topics(request))
            except errors.TopicAlreadyExistsError:
                return

    def size_limits(self, topics: Sequence[str]) -> dict[str, int]:
        name = "max.message.bytes"
        request = [ConfigResource("TOPIC", topic, {name: None}) for topic in topics]
        with self._admin() as admin, _trying("get the topics' size limits"):
            found = within(CALL_TIMEOUT, lambda: admin.describe_configs(request, config_filter="all"))
        return {topic: int(each[name]["value"]) for topic, each in found["topic"].items() if name in each}

    def cleanup_policy(self, topic: str) -> str | None:
        name = "cleanup.policy"
        request = [ConfigResource("TOPIC", topic, {name: None})]
        with self._admin() as admin, _trying(f"get the settings of {topic!r}"):
            found = within(CALL_TIMEOUT, lambda: admin.describe_configs(request, config_filter="all"))
        if name not in found["topic"].get(topic, {}):  # The library drops the broker's error.
            raise Refused(f"Kafka does not show the settings of {topic!r}.")
        return str(found["topic"][topic][name]["value"])

    def members(self, group: str) -> int:
        with self._admin() as admin, _trying(f"describe the group {group!r}"):
            found = within(CALL_TIMEOUT, lambda: admin.describe_groups([group]))[group]
        if found["error"] and errors.GroupIdNotFoundError.__name__ not in found["error"]:
            raise Retriable(f"Could not describe the group {group!r}: {found['error']}")
        return len(found["members"])

    def _consumer(self, group: str | None, **tuning: object) -> Any:
        return self._open(
            KafkaConsumer,
            **tuning,
            group_id=group,
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            auto_offset_reset="earliest",
            metrics_enabled=False,
        )

    def join(self, group: str, topic: str) -> interface.Membership:
        consumer = self._consumer(
            group,
            session_timeout_ms=interface.SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=interface.HEARTBEAT_MS,
            metadata_max_age_ms=interface.NEW_PARTITIONS_MS,
        )
        return _Membership(consumer, group, topic)

    def reader(self, topic: str, group: str | None = None) -> interface.Reader:
        consumer = self._consumer(
            group,
            isolation_level="read_committed",
            fetch_max_wait_ms=FETCH_WAIT_MS,
            max_poll_records=POLL_MESSAGES,
        )
        return _Reader(consumer, topic)

    def producer(
        self, transactional_id: str | None = None, batch_bytes: int = interface.BATCH_BYTES
    ) -> interface.Producer:
        return _Producer(self._open, transactional_id, batch_bytes)


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any, group: str, topic: str) -> None:
        self._consumer = consumer
        self._group = group
        self._assignment: Assignment | None = None
        consumer.subscribe([topic], listener=self)

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._consumer.pause(*assigned)
        numbers = frozenset(each.partition for each in assigned)
        self._assignment = Assignment(numbers, self._consumer.group_metadata())

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self._assignment = None

    def poll(self) -> Assignment | None:
        deadline = time.monotonic() + interface.JOIN_WAIT
        with _trying(f"join the group {self._group!r}"):
            while True:  # The library throws away a join that completes between polls, so leave no gap.
                self._consumer.poll(timeout_ms=0 if self._assignment else 250)
                if self._assignment or time.monotonic() > deadline:
                    return self._assignment

    def close(self) -> None:
        clean_up(self._consumer.close)


class _Reader:
    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic

    def bounds(self, partition: int) -> tuple[int, int]:
        where = TopicPartition(self._topic, partition)
        with _trying(f"get the offsets of {self._topic!r}"):
            first = self._consumer.beginning_offsets([where], TIMEOUT_MS)[where]
            return first, self._consumer.end_offsets([where], TIMEOUT_MS)[where]

    def committed(self, partitions: Iterable[int]) -> dict[int, Committed]:
        with _trying("get the group's offsets"):
            found = {
                p: self._consumer.committed(
                    TopicPartition(self._topic, p), metadata=True, timeout_ms=TIMEOUT_MS
                )
                for p in partitions
            }
        return {p: Committed(each.offset, each.metadata or "") for p, each in found.items() if each}

    def start(self, offsets: Mapping[int, int]) -> None:
        self._consumer.assign([TopicPartition(self._topic, p) for p in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(self._topic, partition), offset)

    def poll(self, timeout: float) -> list[Batch]:
        with _trying(f"read {self._topic!r}"):
            fetched = self._consumer.poll(timeout_ms=timeout * 1000)
        return [self._batch(where.partition, records) for where, records in fetched.items() if records]

    def _batch(self, partition: int, records: list[Any]) -> Batch:
        def column(name: str) -> list[Any]:
            return list(map(attrgetter(name), records))

        return Batch(
            topic=self._topic,
            partition=partition,
            offsets=column("offset"),
            values=column("value"),
            keys=column("key"),
            headers=[headers or None for headers in column("headers")],
            timestamps=column("timestamp"),
        )

    def position(self, partition: int) -> int:
        with _trying(f"read {self._topic!r}"):
            position: int | None = self._consumer.position(TopicPartition(self._topic, partition), TIMEOUT_MS)
        if position is None:
            raise Retriable(f"Could not find the reading position in {self._topic!r}.")
        return position

    def lag(self, partition: int) -> int | None:
        end: int | None = self._consumer.highwater(TopicPartition(self._topic, partition))
        return None if end is None else max(0, end - self.position(partition))

    def close(self) -> None:
        clean_up(self._consumer.close)


class _Producer:
    def __init__(
        self, open_client: Callable[..., Any], transactional_id: str | None, batch_bytes: int
    ) -> None:
        self._in_transaction = False
        self._unflushed: list[tuple[str, list[Any]]] = []
        self._unflushed_bytes = 0
        self._producer = open_client(
            KafkaProducer,
            transactional_id=transactional_id,
            transaction_timeout_ms=interface.TRANSACTION_TIMEOUT_MS,
            enable_idempotence=True,
            allow_auto_create_topics=False,
            compression_type="lz4",
            batch_size=min(batch_bytes, 512 << 10),
            linger_ms=20,
            max_block_ms=TIMEOUT_MS,
            max_request_size=interface.MAX_MESSAGE_BYTES,
            retry_backoff_ms=interface.RETRY_BACKOFF_MS,
            metrics_enabled=False,
        )
        if transactional_id:
            try:
                with _trying("start transactions"):
                    self._producer.init_transactions()
            except (Retriable, Refused):
                self.close()
                raise

    def send(
        self,
        topic: str,
        values: Sequence[bytes],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> None:
        send = self._producer.send
        with _trying(f"write to {topic!r}"):
            # The library reads a null header value, but will not write one.
            futures = [
                send(topic, value, key, header and [(name, text or b"") for name, text in header], partition)
                for value, key, header in zip(
                    values, keys or repeat(None), headers or repeat(None), strict=False
                )
            ]
        self._unflushed.append((topic, futures))
        self._unflushed_bytes += sum(map(len, values))
        if self._unflushed_bytes > UNFLUSHED_BYTES:
            self.flush()

    def flush(self) -> None:
        with _trying("deliver the messages"):
            within(CALL_TIMEOUT, self._producer.flush)
        unflushed, self._unflushed, self._unflushed_bytes = self._unflushed, [], 0
        for topic, futures in unflushed:  # The library's flush hides failed deliveries.
            with _trying(f"write to {topic!r}"):
                for error in filter(None, map(attrgetter("exception"), futures)):
                    raise error

    def begin(self) -> None:
        with _trying("begin a transaction"):
            self._producer.begin_transaction()
        self._in_transaction = True

    def commit(self, topic: str, offsets: Mapping[int, Committed], assignment: Assignment) -> None:
        positions = {
            TopicPartition(topic, p): OffsetAndMetadata(offset, note, -1)
            for p, (offset, note) in offsets.items()
        }

        def finish() -> None:
            self._producer.send_offsets_to_transaction(positions, assignment.group_metadata)
            self._producer.commit_transaction()

        self.flush()
        with _trying("commit"):
            within(CALL_TIMEOUT, finish)
        self._in_transaction = False

    def commit_messages(self) -> None:
        self.flush()
        with _trying("commit"):
            within(CALL_TIMEOUT, self._producer.commit_transaction)
        self._in_transaction = False

    def close(self) -> None:
        if self._in_transaction:
            clean_up(self._producer.abort_transaction)
        clean_up(self._stop)

    def _stop(self) -> None:
        try:
            self._producer.close(timeout=0)
        except errors.KafkaTimeoutError:
            # With messages pending, `close` gives up before it stops the sender, which would retry for ever.
            self._producer._sender.force_close()
