"""One line of the report."""

import shutil
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from leafcurate.files.shell import command_line
from leafcurate.parallel.executors import PROCESS_DIED


class Check(NamedTuple):
    item: str
    state: Literal["ok", "absent", "warning", "fault"]  # what is absent is needed by some commands only
    found: str
    remedy: str = ""


def pip_line(*arguments: object) -> str:
    """For this Python's pip, which a bare `pip` need not be."""
    on_path = shutil.which("python")
    is_this_one = on_path and Path(on_path).parent == Path(sys.executable).parent
    return command_line("python" if is_this_one else sys.executable, "-m", "pip", *arguments)


def cause_of(error: BaseException) -> str:
    if isinstance(error, PROCESS_DIED):
        return "it crashed Python"
    return f"{type(error).__name__}: {error}".partition("\n")[0]
