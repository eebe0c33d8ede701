"""Which fields are features. Part of the saved state.

A new field is no feature until its first review. Reviews fall at counts of readings that are multiples of
`REVIEW_INTERVAL`, so batch boundaries cannot move them, and they grow rarer as the field grows older.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import msgspec
import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.errors import UserError
from stream_cluster.readings import judging
from stream_cluster.readings.evidence import Evidence, Movement, present_rows
from stream_cluster.readings.judging import ENOUGH_VALUES, FEATURE_KINDS, Role
from stream_cluster.readings.table import Table
from stream_cluster.readings.validity import Screen, widen
from stream_cluster.readings.values import Column, as_list, is_missing, to_categories, to_numbers
from stream_cluster.settings import Settings

REVIEW_INTERVAL = 32
MAX_KNOWN_FIELDS = 1024
READINGS_TO_FIND_FIELDS = 256
_LONGEST_GAP = 1 << 16
_LONGEST_GAP_UNDECIDED = 1 << 10
_LONGEST_DOUBT = 1 << 19  # Five sweeps of the largest fleet that is counted.

Features = dict[str, Floats | list[str | None]]
_log = logging.getLogger(__name__)


class Roles:
    def __init__(self, settings: Settings, quiet: bool = False) -> None:
        self._quiet = quiet
        self.count = 0
        self.decided: dict[str, Role] = {}
        self._settings = settings
        self._evidence: dict[str, Evidence] = {}
        self._screens: dict[str, Screen] = {}
        self._noted: set[str] = set()

    def observe(self, table: Table) -> Iterator[Table]:
        """Yield the table in parts, with the roles that hold for each part in force until the next."""
        while len(table):
            due = min((each.due for each in self._evidence.values() if each.due), default=None)
            if newcomers := self._newcomers(table):
                block = self.count - self.count % REVIEW_INTERVAL
                due = block + REVIEW_INTERVAL
                # In the order of the readings, so that the same fields get the last places in any batch.
                for row, name in newcomers[: MAX_KNOWN_FIELDS - len(self._evidence)]:
                    if self.count + row < due:
                        self._admit(name, Evidence(block, due))
            rows = len(table) if due is None else min(len(table), due - self.count)
            part, table = (table if rows == len(table) else table[:rows]), table[rows:]
            self.identify(part)
            for name, column in part.columns.items():
                evidence = self._evidence.get(name)
                if evidence and (evidence.values_wanted or evidence.steps_wanted):
                    evidence.take(column, part.sensors)
            if self.count < READINGS_TO_FIND_FIELDS <= self.count + rows and not self._quiet:
                self.warn_of_unseen_fields()
            self.count += rows
            yield part
            if self.count == due:
                self._review([name for name, each in self._evidence.items() if each.due == due])

    def warn_of_unseen_fields(self) -> None:
        seen, settings = self._evidence.keys() | self._noted, self._settings
        unseen = settings.named_fields() - seen
        unseen.update(
            pattern
            for pattern in (*settings.include, *settings.exclude)
            if not any(_matches(name, pattern) for name in seen)
        )
        for name in sorted(unseen):
            _log.warning("The settings name the field %r, which no reading has had so far", name)

    def identify(self, table: Table) -> None:
        """Fill in sensors and times from the fields that were found to hold them."""
        table.fill_sensors(map(as_list, self._columns_of("sensor", table)))
        table.fill_times(self._columns_of("time", table))

    def note_left_out(self, reasons: dict[str, str]) -> None:
        """Log, once in a process, the fields that reading has dropped."""
        if len(self._noted) < MAX_KNOWN_FIELDS and (new := sorted(reasons.keys() - self._noted)):
            self._noted.update(new)
            for reason in dict.fromkeys(reasons[name] for name in new):
                _log.info(
                    "Fields %r: ignored (%s)", [name for name in new if reasons[name] == reason], reason
                )

    def conclude(self) -> None:
        """Give a role to each field that still waits for enough values. For the end of a sample."""
        self._review([name for name in self._evidence if name not in self.decided], least_values=1)

    def features(self, table: Table, invalid: Counter[str]) -> Features:
        """Return every feature's column, whether or not this table has the field. Count invalid values."""
        if table.half_joined:
            table = _without_half_joined(table, table.half_joined)
        features: Features = {}
        for name, role in self.decided.items():
            column = table.columns.get(name)
            if role.kind == "nominal":
                features[name] = [None] * len(table) if column is None else to_categories(column)
            elif role.kind == "numeric" and column is None:
                features[name] = np.full(len(table), np.nan)
            elif role.kind == "numeric" and column is not None:
                numbers = to_numbers(column, role.unit)
                features[name], count = self._screens[name].apply(numbers)
                if isinstance(column, list):
                    count += sum(not is_missing(column[row]) for row in np.flatnonzero(np.isnan(numbers)))
                if count:
                    invalid[name] += count
        return features

    def to_state(self) -> dict[str, Any]:
        return {"count": self.count, "decided": self.decided, "evidence": self._evidence}

    @classmethod
    def from_state(cls, settings: Settings, state: dict[str, Any], rules_changed: bool) -> "Roles":
        roles = cls(settings)
        roles.count = state["count"]
        roles.decided = {name: Role(*role) for name, role in state["decided"].items()}
        roles._evidence = msgspec.convert(state["evidence"], dict[str, Evidence])
        for name, kind in settings.kind.items():
            learned_as = roles._evidence[name].learned_as if name in roles._evidence else None
            if learned_as and kind in FEATURE_KINDS and kind != learned_as:
                raise UserError(
                    f"the saved model has learned {name!r} as {learned_as}, so --kind cannot make it {kind}; "
                    "`stream-cluster model reset` starts a new one"
                )
        if rules_changed:
            roles._review(list(roles.decided), least_values=1)
        for name in roles.decided:
            roles._prepare_screen(name)
        return roles

    def _columns_of(self, kind: str, table: Table) -> Iterator[Column]:
        for name, role in self.decided.items():
            if role.kind == kind and name in table.columns:
                yield table.columns[name]

    def _newcomers(self, table: Table) -> list[tuple[int, str]]:
        if len(self._evidence) >= MAX_KNOWN_FIELDS:
            return []
        unknown = (
            (present_rows(table.columns[name]), name) for name in table.columns.keys() - self._evidence
        )
        return sorted((rows[0], name) for rows, name in unknown if rows)

    def _admit(self, name: str, evidence: Evidence) -> None:
        self._evidence[name] = evidence
        if len(self._evidence) == MAX_KNOWN_FIELDS:
            _log.warning(
                "%d fields have been seen, which is the limit: new ones are not used", MAX_KNOWN_FIELDS
            )

    def _review(self, due: list[str], least_values: int = ENOUGH_VALUES) -> None:
        verdicts = {}
        for name in sorted(due):
            evidence = self._evidence[name]
            ready = len(evidence.sample) >= least_values
            evidence.reopen(self._next_review(evidence, _LONGEST_GAP if ready else _LONGEST_GAP_UNDECIDED))
            if ready:
                verdicts[name] = self._judge(name, evidence)
        can_wait = any(role.doubtful for role in verdicts.values()) and any(
            role.kind in FEATURE_KINDS and not role.doubtful and len(set(self._evidence[name].sample)) > 1
            for name, role in (self.decided | verdicts).items()
        )
        for name, role in verdicts.items():
            evidence = self._evidence[name]
            if role.doubtful:
                waits = can_wait and not evidence.learned_as and self.count - evidence.born < _LONGEST_DOUBT
                role = Role("ignored", f"for now: {role.reason}") if waits else judging.NUMBERS
            self._assign(name, role)

    def _next_review(self, evidence: Evidence, longest_gap: int) -> int:
        """Gaps are powers of two, so that fields of different ages share their reviews."""
        age = self.count - evidence.born
        gap = min(max(REVIEW_INTERVAL, (1 << age.bit_length()) // 4), longest_gap)
        return self.count - self.count % gap + gap

    def _judge(self, name: str, evidence: Evidence) -> Role:
        old = self.decided.get(name)
        role = self._role_by_setting(name, evidence)
        if role is None and old == judging.NUMBERS and evidence.movement.two_way and evidence.has_sensor:
            return judging.NUMBERS
        role = role or judging.judge_name(name, evidence.sample)
        if role is None:
            role = judging.judge_values(name, evidence, self._evidence)
        elif role.kind == "ignored":
            evidence.close()
        if role.kind in FEATURE_KINDS and evidence.learned_as not in (None, role.kind):
            # Words in a numeric field are missing, and numbers in a nominal one are further values.
            return old or role
        return role

    def _role_by_setting(self, name: str, evidence: Evidence) -> Role | None:
        settings, values = self._settings, evidence.sample
        kind, reason = settings.kind.get(name), "the kind setting"
        if kind is None and any(_matches(name, pattern) for pattern in settings.include):
            numbers = to_numbers(
                [None if type(each) is bool else each for each in values], judging.unit_of(values)
            )
            kind = "numeric" if np.isfinite(numbers).mean() >= 0.5 else "nominal"
            reason = "the include setting"
        elif kind is None and any(_matches(name, pattern) for pattern in settings.exclude):
            return Role("ignored", "the exclude setting")
        return kind and Role(kind, reason, judging.unit_of(values) if kind == "numeric" else "")

    def _assign(self, name: str, role: Role) -> None:
        evidence, old = self._evidence[name], self.decided.get(name)
        self.decided[name] = role
        if not self._quiet and (old is None or old.kind != role.kind):
            _log.info("Field %r: %s%s (%s)", name, "now " if old else "", role.kind, role.reason)
        if role.kind in FEATURE_KINDS:
            evidence.learned_as = role.kind
        if role.kind == "numeric":
            evidence.usual = widen(evidence.usual, _sampled_numbers(evidence, role.unit))
            self._prepare_screen(name)
        if role.kind in ("sensor", "time"):
            evidence.close()
        if role.kind == "sensor" and not evidence.has_sensor:
            # Until now, the steps of all sensors were taken for those of one.
            for other in self._evidence.values():
                if other.due and not other.has_sensor:
                    other.movement = Movement()
                    other.reopen(self.count - self.count % REVIEW_INTERVAL + REVIEW_INTERVAL)

    def _prepare_screen(self, name: str) -> None:
        valid, codes = self._settings.valid_range.get(name), self._settings.error_codes.get(name)
        self._screens[name] = Screen(self._evidence[name].usual, valid, codes)


def _without_half_joined(table: Table, rows: list[bool]) -> Table:
    """Such readings would make clusters of which metrics are present."""
    columns: dict[str, Column] = {
        name: [None if blank else value for value, blank in zip(column, rows, strict=True)]
        if isinstance(column, list)
        else np.where(rows, np.nan, column)
        for name, column in table.columns.items()
    }
    return Table(columns, table.sensors, table.times)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or name.startswith(pattern + ".") or fnmatchcase(name, pattern)


def _sampled_numbers(evidence: Evidence, unit: str) -> Floats:
    try:
        return np.array(evidence.sample, np.float64)
    except ValueError:
        return to_numbers(evidence.sample, unit)
