"""The demo's picture of the clusters: redrawn in place on a terminal, and plain text elsewhere."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from stream_cluster.metrics import View
from stream_cluster.tracking.description import Cluster, Nominal, Numeric

TITLES = {"cobweb": "Cobweb", "kmeans": "Mini-batch k-means"}
COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")
PLAIN_INTERVAL = 5.0
WIDE_TERMINAL = 130
WAITING = "Starting the broker and the worker..."


@contextmanager
def live_view(current_view: Callable[[], View], footer: str) -> Iterator[Callable[[], None]]:
    """Give a function to call often. The last clusters stay on the screen afterwards."""
    console = Console()
    latest = View()
    due = 0.0

    def redraw() -> None:
        nonlocal latest, due
        if (view := current_view()).leading and view is not latest:
            latest = view
            if console.is_terminal:
                live.update(_screen(view, footer, console.width), refresh=True)
            elif time.monotonic() >= due:
                print(_plain(view), flush=True)
                due = time.monotonic() + PLAIN_INTERVAL

    if console.is_terminal:
        with Live(Text(WAITING), console=console, auto_refresh=False) as live:
            live.refresh()
            yield redraw
    else:
        print(footer, WAITING, sep="\n", flush=True)
        try:
            yield redraw
        finally:
            print(_plain(latest))


def _headline(view: View) -> str:
    return f"{view.totals.labels:,} readings labelled, category utility {view.category_utility:.2f}"


def _plain(view: View) -> str:
    lines = ["", _headline(view)]
    for model, clusters in view.clusters.items():
        lines += [
            f"  {model} cluster {c.id}: {c.share:.0%} of recent readings; {c.summary}" for c in clusters
        ]
    return "\n".join(lines)


def _screen(view: View, footer: str, width: int) -> RenderableType:
    tables = [_table(TITLES[model], clusters, width) for model, clusters in view.clusters.items()]
    headline = Text(f"Simulated pumps: {_headline(view)}\n", "bold")
    return Group(headline, *tables, Text(f"{footer}\nCtrl-C stops the demo.", "dim"))


def _table(title: str, clusters: Sequence[Cluster], width: int) -> RenderableType:
    if not clusters:
        return Text(f"{title} is warming up.\n")
    names = list(dict.fromkeys(name for cluster in clusters for name in cluster.fields))
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for heading in ("id", "share", *names):
        # "vibration_mm_s" on two lines keeps the table within 80 columns.
        table.add_column(Text(heading.replace("_", "\n", 1)), justify="right", no_wrap=True)
    for cluster in sorted(clusters, key=lambda cluster: cluster.id):
        bar = "█" * round(cluster.share * 10)
        cells = [Text(_cell(cluster.fields.get(name), width >= WIDE_TERMINAL)) for name in names]
        style = COLOURS[cluster.id % len(COLOURS)]
        table.add_row(str(cluster.id), f"{bar} {cluster.share:4.0%}", *cells, style=style)
    return Group(table, Text())


def _cell(field: Numeric | Nominal | None, with_spread: bool) -> str:
    if field is None:
        return ""
    if isinstance(field, Nominal):
        return f" {field.value}"
    places = 0 if field.spread >= 5 else 1
    return f" {field.mean:,.{places}f}" + (f" ± {field.spread:,.{places}f}" if with_spread else "")
