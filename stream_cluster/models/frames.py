"""Takes arrays, data frames and dicts of columns, and hands results back in kind."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from stream_cluster.arrays import Ints
from stream_cluster.models.fields import Coded, Columns, plain_value

_NOMINAL_TYPES = {str, bool, type(None)}


def to_columns(table: Any) -> Columns:
    """Sort the columns of a table into numeric and nominal ones."""
    named = _named_columns(table)
    lengths = {len(values) for values in named.values()}
    if len(lengths) > 1:
        raise ValueError(f"All columns must have one length, but these have {sorted(lengths)} rows.")
    columns = Columns(lengths.pop() if lengths else 0, {}, {})
    for name, values in named.items():
        if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
            columns.numeric[name] = values.astype(np.float64, copy=False)
        else:
            _add_objects(columns, name, values.tolist() if isinstance(values, np.ndarray) else values)
    return columns


def series_like(table: Any, labels: Ints) -> Any:
    """The labels as a series if the table is a data frame, else as they are."""
    if isinstance(table, np.ndarray | Mapping | Sequence):
        return labels
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    series = nw.new_series("cluster", labels, backend=frame.implementation).to_native()
    index = nw.maybe_get_index(frame)
    return series if index is None else series.set_axis(index)


def _named_columns(table: Any) -> Mapping[Hashable, Any]:
    if isinstance(table, Mapping):
        return table
    if isinstance(table, np.ndarray | Sequence):
        array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        if array.ndim == 1 and len(array) and isinstance(array[0], Mapping):
            raise TypeError("Give each dict to learn_one or predict_one, or make a data frame of them.")
        if array.ndim != 2:
            raise ValueError(f"Give a row for each reading, in two dimensions, not shape {array.shape}.")
        return dict(enumerate(array.T))
    import narwhals as nw

    named: dict[Hashable, Any] = {}
    frame = nw.from_native(table, eager_only=True, allow_series=True)
    if isinstance(frame, nw.Series):
        raise TypeError("Give a data frame, not a series: series.to_frame() makes one.")
    for series in frame.iter_columns():
        if series.dtype.is_numeric():
            values = series.to_numpy()
            named[series.name] = values if values.dtype != object else series.cast(nw.Float64).to_numpy()
        else:
            named[series.name] = series.to_list()
            for row in np.flatnonzero(series.is_null().to_numpy()).tolist():
                named[series.name][row] = None
    return named


def _add_objects(columns: Columns, name: Hashable, values: Sequence[Any]) -> None:
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        distinct = {0: None}  # The slow way names the value that is no reading.
    if not set(map(type, distinct)) <= _NOMINAL_TYPES:
        plain = [plain_value(name, value) for value in values]
        columns.numeric[name] = np.array([value if isinstance(value, float) else np.nan for value in plain])
        values = [None if isinstance(value, float) else value for value in plain]
        distinct = dict.fromkeys(values)
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    columns.nominal[name] = Coded(list(places), np.fromiter(map(places.get, values), np.int64, len(values)))
