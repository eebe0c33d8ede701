"""Clusters and their events as users see them, in the sensors' own units."""

from typing import Literal, TypeAlias

from msgspec import Struct

EventKind: TypeAlias = Literal["born", "merged", "split", "dormant", "returned", "drifted"]


class Numeric(Struct, frozen=True, tag_field="kind", tag="numeric"):
    """A numeric field in a cluster. `drift` is the mean's move from its reference, in spreads."""

    mean: float
    spread: float
    overall: float
    drift: float = 0.0

    @property
    def centre(self) -> float:
        return self.mean


class Nominal(Struct, frozen=True, tag_field="kind", tag="nominal"):
    """A nominal field in a cluster: its commonest value, and that value's probability here and overall."""

    value: str | bool
    probability: float
    overall: float
    drift: float = 0.0

    @property
    def centre(self) -> str | bool:
        return self.value


class Cluster(Struct, frozen=True):
    """A cluster. Size and age count readings; `drift` is its move over all fields, in spreads."""

    id: int
    size: int
    share: float
    age: int
    fields: dict[str, Numeric | Nominal]
    summary: str
    drift: float
    drifting_fields: list[str]


class Norm(Struct, frozen=True):
    """A value that marks a concept: P(value | concept) is high, or P(concept | value), or both."""

    field: str
    value: str | bool
    predictability: float
    predictiveness: float


class Concept(Struct, frozen=True):
    """A node of Cobweb's tree. `weight` counts its readings, faded by the half-life."""

    weight: float
    share: float
    cluster: int
    fields: dict[str, Numeric | Nominal]
    norms: list[Norm]
    summary: str
    children: list["Concept"]


class Event(Struct, frozen=True):
    """What happened to a cluster after so many readings. `others` are those it split from or took in."""

    kind: EventKind
    cluster: int
    others: list[int]
    readings: int
    description: Cluster


def summarise(fields: dict[str, Numeric | Nominal], contrasts: dict[str, float]) -> str:
    """Says what sets a cluster apart: its most unusual fields, each against all readings."""
    ranked = sorted(contrasts, key=lambda name: -contrasts[name])[:3]
    phrases = [_phrase(name, fields[name]) for name in ranked if contrasts[name] >= 0.4]
    return "; ".join(phrases) or "near the overall average"


def _phrase(name: str, field: Numeric | Nominal) -> str:
    if isinstance(field, Nominal):
        return f"{name} is {field.value}: {field.probability:.0%} against {field.overall:.0%} overall"
    side = "high" if field.mean > field.overall else "low"
    mean, spread, overall = (
        rounded(value, field.spread) for value in (field.mean, field.spread, field.overall)
    )
    return f"{name} {side}: {mean} ± {spread} against {overall} overall"


def rounded(value: float, spread: float) -> str:
    """A value with the decimals that its spread deserves."""
    if spread <= 0 or abs(value) >= 1e15:
        return f"{value:z.6g}"
    exponent = int(f"{spread / 3:e}".partition("e")[2])
    return f"{value:z.{min(max(-exponent, 0), 12)}f}"
