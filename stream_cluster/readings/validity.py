"""Values that are no measurement: error codes, and numbers outside a field's valid range."""

import math

import numpy as np
from numpy.typing import NDArray

from stream_cluster.arrays import Floats

_NINES = (-99, -99.9, -99.99, 999, 999.9, 9999, 9999.9, 99999, -999, -999.9, -999.99, -9999, -9999.9, -99999)
_REGISTER_ENDS = (32767, -32767, -32768, 65535)
ERROR_CODES = frozenset(
    [
        *(-127, -128, -273.15, -999.25, 2**31 - 1, -(2**31), 2**32 - 1),
        *_NINES,
        *(end / scale for end in _REGISTER_ENDS for scale in (1, 10, 100)),
    ]
)
_MARGIN = 0.25

Span = tuple[float, float]


def is_error_code(number: float) -> bool:
    # Rounding lets a code through that has been a 32-bit float.
    return abs(number) >= 99 and round(number, 3) in ERROR_CODES


def widen(usual: Span | None, numbers: Floats) -> Span | None:
    """Extend a field's usual range by a sample, less its error codes and its few most extreme values."""
    kept = np.sort(numbers[np.isfinite(numbers) & ~_among(numbers, _SORTED_CODES)])
    if not len(kept):
        return usual
    trim = (len(kept) + 16) // 32
    low, high = float(kept[trim]), float(kept[-1 - trim])
    return (low, high) if usual is None else (min(low, usual[0]), max(high, usual[1]))


class Screen:
    """Makes one field's invalid values missing."""

    def __init__(self, usual: Span | None, valid: Span | None, codes: tuple[float, ...] | None) -> None:
        self._low, self._high = valid or (-math.inf, math.inf)
        self._codes = np.array(sorted(codes)) if codes is not None else _implausible_codes(valid, usual)
        middle = usual[0] if usual else 0.0
        # Nothing strictly between these two is invalid, so most columns need no closer look.
        self._floor = max([self._low, *(self._codes[self._codes <= middle] + 0.001).tolist()])
        self._ceiling = min([self._high, *(self._codes[self._codes > middle] - 0.001).tolist()])

    def apply(self, numbers: Floats) -> tuple[Floats, int]:
        """Return the numbers, and how many were invalid."""
        if self._floor < np.fmin.reduce(numbers) and np.fmax.reduce(numbers) < self._ceiling:
            return numbers, 0
        invalid = (numbers < self._low) | (numbers > self._high) | _among(numbers, self._codes)
        return np.where(invalid, np.nan, numbers), int(np.count_nonzero(invalid))


_SORTED_CODES = np.array(sorted(ERROR_CODES))


def _among(numbers: Floats, codes: Floats) -> NDArray[np.bool_]:
    if not len(codes):
        return np.zeros(len(numbers), np.bool_)
    nearest = codes.take(codes.searchsorted(numbers - 0.0005), mode="clip")
    return np.abs(numbers - nearest) <= 0.0005


def _implausible_codes(valid: Span | None, usual: Span | None) -> Floats:
    if valid and math.isfinite(valid[1] - valid[0]):
        return _SORTED_CODES[:0]
    if usual is None:
        return _SORTED_CODES
    low, high = usual
    margin = _MARGIN * (high - low)
    floor = max(low - margin, 0) if low >= 0 else low - margin
    return _SORTED_CODES[(floor > _SORTED_CODES) | (high + margin < _SORTED_CODES)]
