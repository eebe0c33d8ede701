"""The clusters against a field that holds each reading's known class."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_cluster.arrays import Ints
from stream_cluster.models.measures import adjusted_rand
from stream_cluster.readings.values import to_numbers

MOST_SHOWN = 20
_RANGES = 5
_MOST_CODES = 256


class Matrix(NamedTuple):
    """Counts of readings by class and cluster. A cluster of None is all those that are not shown."""

    clusters: list[int | None]
    rows: list[tuple[str, list[int]]]


class Truth(NamedTuple):
    """Each reading's place among the classes, or -1. `ranged` if the classes are ranges of a measurement."""

    classes: list[str]
    places: Ints
    ranged: bool = False

    @classmethod
    def of(cls, words: Sequence[str | None]) -> "Truth":
        classes = sorted({word for word in words if word})
        numbers = to_numbers(list(classes), "")
        if not np.isnan(numbers).any():
            if len(classes) > (_MOST_CODES if (numbers == numbers.round()).all() else MOST_SHOWN):
                return cls._of_ranges(words)
            classes.sort(key=float)
        places: dict[str | None, int] = {word: place for place, word in enumerate(classes)}
        return cls(classes, np.array([places.get(word, -1) for word in words]))

    @classmethod
    def _of_ranges(cls, words: Sequence[str | None]) -> "Truth":
        numbers = to_numbers(list(words), "")
        known = ~np.isnan(numbers)
        edges = np.quantile(numbers[known], np.arange(1, _RANGES) / _RANGES)
        places = np.full(len(words), -1)
        places[known] = np.unique(np.searchsorted(edges, numbers[known]), return_inverse=True)[1]
        members = [numbers[places == place] for place in range(places.max() + 1)]
        return cls([f"{each.min():.6g} to {each.max():.6g}" for each in members], places, ranged=True)

    def agreement(self, clusters: Ints) -> float | None:
        """The adjusted Rand index, over the readings that have both a class and a cluster."""
        both = (self.places >= 0) & (clusters >= 0)
        return adjusted_rand(self.places[both], clusters[both]) if both.sum() > 1 else None

    def matrix(self, clusters: Ints) -> Matrix:
        both = (self.places >= 0) & (clusters >= 0)
        classes, class_of = _commonest(self.places[both])
        ids, id_of = _commonest(clusters[both])
        counts = np.zeros((len(classes), len(ids)), np.int64)
        np.add.at(counts, (class_of, id_of), 1)
        # Each cluster stands at its main class, so that agreement shows as a diagonal.
        order = sorted(range(len(ids)), key=lambda at: (ids[at] is None, counts[:MOST_SHOWN, at].argmax()))
        rest = f"{len(self.classes) - MOST_SHOWN:,} others"
        names = [rest if place is None else self.classes[place] for place in classes]
        return Matrix([ids[at] for at in order], list(zip(names, counts[:, order].tolist(), strict=True)))


def _commonest(values: Ints) -> tuple[list[int | None], Ints]:
    """The commonest values in order, then None if there are more, and each value's place among those."""
    counts = Counter(values.tolist())
    shown = sorted(value for value, _ in counts.most_common(MOST_SHOWN))
    places = {value: place for place, value in enumerate(shown)}
    found = np.array([places.get(value, MOST_SHOWN) for value in values.tolist()], np.int64)
    return [*shown, *[None] * (len(counts) > MOST_SHOWN)], found
