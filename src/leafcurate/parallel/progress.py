"""Progress bars on standard error. rich loads slowly, so it is loaded only for a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def progress_bar(*, counted: bool = True, shown: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), *([MofNCompleteColumn()] if counted else []))
    return Progress(*columns, console=console, transient=True, disable=not (shown and console.is_terminal))


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A function to call with each further count."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with progress_bar() as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))
