"""Progress bars on standard error, drawn only when asked for. rich loads slowly, so it is loaded only then."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_shown = False


def show_progress(shown: bool = True) -> None:
    """Draw progress bars from now on, where standard error is a terminal. The command line does."""
    global _shown
    _shown = shown


def progress_is_shown() -> bool:
    return _shown


def progress_bar(*, counted: bool = True, shown: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = list(Progress.get_default_columns())
    if counted:
        columns.append(MofNCompleteColumn())
    drawn = shown and _shown and console.is_terminal
    return Progress(*columns, console=console, transient=True, disable=not drawn)


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A function to call with each further count."""
    if not (_shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    with progress_bar() as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))
