"""The engine's reading and roles without its models, for `inspect`."""

from collections import Counter

from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.readings.judging import Role
from stream_cluster.readings.partitions import Partitions
from stream_cluster.readings.roles import MAX_KNOWN_FIELDS, Roles
from stream_cluster.settings import Settings


class Survey:
    def __init__(self, settings: Settings) -> None:
        self.invalid: Counter[str] = Counter()
        self._partitions = Partitions(settings)
        self._roles = Roles(settings, quiet=True)
        self._unused: dict[str, str] = {}

    @property
    def readings(self) -> int:
        return self._roles.count

    def add(self, batch: Batch) -> list[DeadLetter]:
        read = self._partitions.read(batch)
        for table in read.tables:
            for part in self._roles.observe(table):
                self._roles.features(part, self.invalid)
            if len(self._unused) < 2 * MAX_KNOWN_FIELDS:
                self._unused |= dict.fromkeys(table.columns, "") | read.left_out
        return read.dead_letters

    def conclude(self) -> dict[str, Role]:
        """Every field's role, by name."""
        self._roles.conclude()
        full = len(self._roles.decided) >= MAX_KNOWN_FIELDS
        otherwise = f"no value among the first {MAX_KNOWN_FIELDS} fields" if full else "no value so far"
        unused = {name: Role("ignored", reason or otherwise) for name, reason in self._unused.items()}
        return dict(sorted((unused | self._roles.decided).items()))
