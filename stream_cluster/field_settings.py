"""Parsers of the settings that name fields. Each takes a TOML value, or the text of a flag or variable."""

import math
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Literal, TypeVar, get_args

from stream_cluster.half_life import parse_half_life

FieldKind = Literal["numeric", "nominal", "sensor", "time"]
T = TypeVar("T")


def parse_names(value: object) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("give a list of field names")
    return tuple(filter(None, map(str.strip, names)))


def by_field(parse: Callable[[Any], T]) -> Callable[[object], dict[str, T]]:
    return lambda value: {name: parse(each) for name, each in _pairs(value)}


def parse_kind(value: object) -> str:
    kind = str(value).strip().lower()
    if kind not in get_args(FieldKind):
        raise ValueError(f"a kind is one of {', '.join(get_args(FieldKind))}")
    return kind


def parse_weight(value: object) -> float:
    weight = _number(value)
    if not 0 < weight < math.inf:
        raise ValueError("a weight is a number above 0; to leave a field out, use exclude")
    return weight


def parse_range(value: object) -> tuple[float, float]:
    ends = value.split("..") if isinstance(value, str) else value
    if isinstance(ends, list) and len(ends) == 2:
        low, high = (
            _number(end) if str(end).strip() else open_end
            for end, open_end in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if low <= high:
            return low, high
    raise ValueError("a range is LOW..HIGH, such as -40..125 or 0.., or [LOW, HIGH] in TOML")


def parse_codes(value: object) -> tuple[float, ...]:
    codes = re.findall(r"[^\s/;]+", value) if isinstance(value, str) else value
    numbers = tuple(map(_number, codes if isinstance(codes, list) else [codes]))
    if not all(map(math.isfinite, numbers)):
        raise ValueError("an error code is a finite number")
    return numbers


def parse_duration(value: object) -> timedelta:
    try:
        duration = parse_half_life(value)
    except ValueError:
        duration = None
    if not isinstance(duration, timedelta):
        raise ValueError("give a duration such as 90s, 30min or 2d")
    return duration


def _pairs(value: object) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            if isinstance(each, dict):  # TOML reads motor.temp = 1 as a table in a table.
                yield from ((f"{name}.{inner}", leaf) for inner, leaf in _pairs(each))
            else:
                yield name, each
        return
    for pair in parse_names(value):
        name, _, each = pair.rpartition("=")
        if not name:
            raise ValueError("give FIELD=VALUE, with commas between fields")
        yield name.strip(), each


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a number") from None
