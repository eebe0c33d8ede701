"""Progress of long work, on standard error if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(
    verb: str, *, total: int | None = None, prints: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts readings done. Work that `prints` to the terminal is its own progress."""
    if not sys.stderr.isatty() or (prints and sys.stdout.isatty()):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (verb, BarColumn(), "{task.completed:,.0f} readings", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(verb, total=total)
        yield lambda count: progress.advance(task, count)
