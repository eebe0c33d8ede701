"""The pictures, as SVG whose text is left to the browser, which has fonts for every script."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, style
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import MaxNLocator

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models.scales import wild_values
from stream_cluster.report.colours import NO_CLUSTER, OUTLIER, Colours
from stream_cluster.report.groupings import Grouping
from stream_cluster.report.planes import Plane, cells

_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "stream-cluster",
    "font.size": 10,
    "axes.edgecolor": "#8b919a",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
}
# For ticks of years, months, days, hours, minutes and seconds. A bare "05" could be any of them.
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"],
    "offset_formats": ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"],
}
_DOTS_PER_INCH = 170
FEW_CLUSTERS = 12
_MOST_PERIODS, _READINGS_PER_PERIOD = 60, 10
_JITTER = 0.012
_YEAR_9000 = 221_845_392_000


class Clock(NamedTuple):
    """Where each reading stands along the stream: days since 1970 if `dated`, else its number."""

    places: Floats
    dated: bool

    @classmethod
    def of(cls, times: Floats, numbers: Ints) -> "Clock":
        # One sensor's wrong clock would squeeze all the other readings into a line.
        sound = (times >= 0) & (times < _YEAR_9000) & ~wild_values(times[:, None])[:, 0]
        if sound.mean() < 0.9 or np.ptp(times[sound]) == 0:
            return cls(numbers.astype(np.float64), dated=False)
        return cls(np.where(sound, times / 86_400, np.nan), dated=True)


@contextmanager
def house_style() -> Iterator[None]:
    """Draw within this. It also sets aside the user's matplotlibrc, which could hand names to TeX."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def draw_map(plane: Plane, sound: Bools, grouping: Grouping, colours: Colours, inches: float) -> bytes:
    figure = Figure((inches, min(0.86 * inches, 6)), layout="constrained")
    axes = figure.subplots()
    limits, points = _limits(plane.points, sound), plane.points
    if grouping.centres:
        for cluster, corners in cells(plane, grouping.centres, limits).items():
            colour = colours.get(cluster, NO_CLUSTER)
            axes.add_patch(Polygon(corners, facecolor=(colour, 0.13), edgecolor="#5d636b", linewidth=0.6))
    if plane.kind == "blend":
        # Readings of words coincide.
        points = points + np.random.default_rng(0).uniform(-1, 1, points.shape) * _JITTER * np.ptp(limits, 0)
    _draw_dots(axes, points, limits, grouping, colours, ink=1700 * inches)
    _name_clusters(axes, plane.points, grouping, colours)
    axes.set(xlim=limits[:, 0], ylim=limits[:, 1], xlabel=plane.names[0], ylabel=plane.names[1])
    axes.locator_params(nbins=5)
    if plane.kind == "blend":
        axes.set(xticks=[], yticks=[])
    return _to_svg(figure)


def draw_shares(clock: Clock, grouping: Grouping, colours: Colours) -> bytes:
    figure, axes = _timeline(clock, grouping, colours)
    known = ~np.isnan(clock.places)
    periods = min(max(int(known.sum()) // _READINGS_PER_PERIOD, 1), _MOST_PERIODS)
    edges = np.histogram_bin_edges(clock.places[known], min(periods, len(np.unique(clock.places[known]))))
    totals, below = np.maximum(np.histogram(clock.places[known], edges)[0], 1), np.zeros(len(edges) - 1)
    bands = [(grouping.fitting & (grouping.clusters == each), colours[each]) for each in grouping.sizes()]
    bands += [(grouping.outliers, OUTLIER), (grouping.clusters < 0, NO_CLUSTER)]
    for members, colour in bands:
        above = below + 100 * np.histogram(clock.places[known & members], edges)[0] / totals
        axes.stairs(above, edges, baseline=below, fill=True, color=colour, linewidth=0)
        below = above
    axes.set(ylim=(0, 100), ylabel="share of readings (%)")
    return _to_svg(figure)


def draw_trend(
    clock: Clock, name: str, values: Floats, sound: Bools, grouping: Grouping, colours: Colours
) -> bytes:
    figure, axes = _timeline(clock, grouping, colours)
    points = np.column_stack([clock.places, values])
    limits = _limits(points, sound)
    limits[:, 0] = axes.get_xlim()
    _draw_dots(axes, points, limits, grouping, colours, ink=8000)
    axes.set(ylim=limits[:, 1], ylabel=name)
    return _to_svg(figure)


def draw_silhouettes(scores: Mapping[int, float], k: int | None) -> bytes:
    figure = Figure((10, 2.7), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(scores), list(scores.values()), "o-", color="#5d636b", markersize=4)
    best = max(scores, key=scores.__getitem__)
    for each in {best, k} & scores.keys():
        assert each is not None
        note = " and ".join(["best"] * (each == best) + ["shown"] * (each == k))
        axes.plot(each, scores[each], "o", color=OUTLIER, markersize=8)
        lift = 9 if each == best else -17
        axes.annotate(note, (each, scores[each]), (0, lift), textcoords="offset points", ha="center")
    axes.set(xlabel="number of clusters, k", ylabel="silhouette", ylim=(min(0, *scores.values()), 1.15))
    axes.xaxis.set_major_locator(MaxNLocator(14, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.margins(x=0.08)
    axes.grid(axis="y", color="#e4e6ea")
    return _to_svg(figure)


def _limits(points: Floats, sound: Bools) -> Floats:
    """The lowest and the highest x and y to show."""
    ends = []
    for values in points.T:
        known = ~np.isnan(values)
        shown = values[known & sound if (known & sound).any() else known]
        low, high = shown.min(), shown.max()
        margin = 0.1 * (high - low) if high - low > 1e-9 * abs(high) else 0.05 * abs(high) or 1.0
        ends.append((low - margin, high + margin))
    return np.array(ends).T


def _draw_dots(
    axes: Axes, points: Floats, limits: Floats, grouping: Grouping, colours: Colours, ink: float
) -> None:
    size = float(np.clip(ink / len(points), 2.5, 18))
    # In the file's order, the last cluster would cover the others.
    dots = np.random.default_rng(0).permutation(np.flatnonzero(~grouping.outliers))
    ids, places = np.unique(grouping.clusters[dots], return_inverse=True)
    shades = to_rgba_array([colours.get(each, NO_CLUSTER) for each in ids.tolist()], 0.75)[places]
    shown = points.clip(*limits)
    common: dict[str, Any] = {"rasterized": True, "clip_on": False, "in_layout": False}
    axes.scatter(shown[dots, 0], shown[dots, 1], size, shades, linewidths=0, **common)
    x, y = shown[grouping.outliers].T
    axes.scatter(x, y, size + 6, OUTLIER, marker="x", linewidths=0.6, **common)


def _name_clusters(axes: Axes, points: Floats, grouping: Grouping, colours: Colours) -> None:
    sizes, drawn = grouping.sizes(), grouping.fitting & ~np.isnan(points).any(axis=1)
    few = len(sizes) <= FEW_CLUSTERS
    for cluster in sizes:
        if not (members := drawn & (grouping.clusters == cluster)).any():
            continue
        # Above its middle, so that a tight cluster is not hidden.
        axes.annotate(
            str(cluster),
            tuple(np.median(points[members], axis=0)),
            (0, 12 if few else 0),
            textcoords="offset points",
            ha="center",
            va="center",
            size=9 if few else 8,
            bbox={"boxstyle": "round,pad=0.2", "fc": "white", "ec": colours[cluster]} if few else None,
            in_layout=False,
        )


def _timeline(clock: Clock, grouping: Grouping, colours: Colours) -> tuple[Figure, Axes]:
    figure = Figure((10, 2.9))
    # Fixed margins keep the pictures' times in line with each other.
    axes = figure.add_axes((0.1, 0.18, 0.74, 0.78))
    first, last = np.nanmin(clock.places), np.nanmax(clock.places)
    axes.set(xlim=(first, last if last > first else first + 1))
    axes.set_xlabel("time (UTC)" if clock.dated else "reading number")
    if clock.dated:
        locator = dates.AutoDateLocator(UTC)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        formatter = dates.ConciseDateFormatter(locator, UTC, **_DATE_FORMATS)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(formatter)
    else:
        axes.locator_params("x", integer=True)
    sizes = grouping.sizes()
    keys = [(f"cluster {each}", colours[each]) for each in sorted(list(sizes)[:FEW_CLUSTERS])]
    keys += [("outliers", OUTLIER)] * bool(grouping.outliers.any())
    keys += [("no cluster yet", NO_CLUSTER)] * bool((grouping.clusters < 0).any())
    axes.legend(
        handles=[Patch(color=colour, label=label) for label, colour in keys],
        title=f"largest of {len(sizes)}" if len(sizes) > FEW_CLUSTERS else None,
        loc="upper left",
        bbox_to_anchor=(1.01, 1.04),
        frameon=False,
        fontsize=9,
        labelspacing=0.25,
    )
    return figure, axes


def _to_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
