"""Checks on the models' arguments."""

import math
from collections.abc import Mapping
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, TypeAlias

HalfLife: TypeAlias = float | timedelta | str | None


def require(valid: bool, name: str, value: object, wanted: str) -> None:
    if not valid:
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_positive(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def check_seed(seed: int | None) -> None:
    require(seed is None or is_count(seed, 0), "seed", seed, "a whole number from 0, or None")


def check_half_life(half_life: HalfLife) -> None:
    span = half_life.total_seconds() if isinstance(half_life, timedelta) else half_life
    wanted = 'a positive number of readings, a timedelta, "auto" or None'
    require(span in ("auto", None) or is_positive(span), "half_life", half_life, wanted)


def check_field_weights(weights: Mapping[Any, float] | None) -> None:
    valid = weights is None or (isinstance(weights, Mapping) and all(map(is_positive, weights.values())))
    require(valid, "field_weights", weights, "a dict of positive numbers")
