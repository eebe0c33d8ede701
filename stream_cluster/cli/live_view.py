"""The demo's picture of the clusters: redrawn in place on a terminal, and plain text elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from stream_cluster.cli.tables import TITLES, values_table
from stream_cluster.metrics.view import View
from stream_cluster.text import printable

PLAIN_INTERVAL = 5.0
WIDE_TERMINAL = 130
WAITING = "Starting the broker and the worker..."


@contextmanager
def live_view(current_view: Callable[[], View], footer: str) -> Iterator[Callable[[], None]]:
    """Give a function to call often. The last clusters stay on the screen afterwards."""
    console = Console()
    latest = current_view()
    due = 0.0

    def redraw() -> None:
        nonlocal latest, due
        if (view := current_view()).leading and view.learning is not latest.learning:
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
    utility = view.learning.category_utility if view.learning else 0.0
    return f"{view.totals.labels:,} readings labelled, category utility {utility:.2f}"


def _plain(view: View) -> str:
    lines = ["", _headline(view)]
    for model, each in view.models.items():
        lines += [
            f"  {model} cluster {c.id}: {c.share:.0%} of recent readings; {printable(c.summary)}"
            for c in each.clusters
        ]
    return "\n".join(lines)


def _screen(view: View, footer: str, width: int) -> RenderableType:
    tables = [
        values_table(TITLES[model], each.clusters, width, with_spread=width >= WIDE_TERMINAL)
        for model, each in view.models.items()
    ]
    headline = Text(f"Simulated pumps: {_headline(view)}\n", "bold")
    return Group(headline, *tables, Text(f"{footer}\nCtrl-C stops the demo.", "dim"))
