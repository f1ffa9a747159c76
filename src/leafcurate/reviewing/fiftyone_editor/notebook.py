"""The App inside a cell of Jupyter or Colab, whose browser may be on another machine than the server."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from leafcurate.reviewing.fiftyone_editor.app import ADDRESS
from leafcurate.reviewing.fiftyone_editor.database import connect


def in_notebook() -> bool:
    """Ask before the server starts: FiftyOne notes the kind of notebook in the environment, for the server to read."""
    if "IPython" not in sys.modules:
        return False  # without FiftyOne's slow import, which would hold the server up
    connect()
    from fiftyone.core.context import is_notebook_context

    return is_notebook_context()


@contextmanager
def shown_in_cell(view: Any, port: int) -> Iterator[None]:
    """FiftyOne finds our server on the port, and starts none of its own. In Colab, it goes through Colab's proxy."""
    import fiftyone as fo

    session = fo.Session(view, port=port, address=ADDRESS)
    try:
        yield
    finally:
        session.close()
