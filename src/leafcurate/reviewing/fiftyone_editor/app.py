"""The FiftyOne App, served on this machine alone, by a process that ends when its parent does.

FiftyOne's own launcher starts the server only once the caller has imported FiftyOne, which takes seconds in each.
"""

import os
import runpy
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leafcurate.parallel.process import claim_process
from leafcurate.reviewing.fiftyone_editor.database import connect
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.telemetry import telemetry_off

ADDRESS = "127.0.0.1"
_USUAL_PORT = 5151


def free_port(asked: int | None) -> int:
    for port in [asked] if asked else [_USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((ADDRESS, port)) as probe:
            return probe.getsockname()[1]
    raise CurateError(f"port {asked} is in use: choose another")


@contextmanager
def serving(port: int, log: Path) -> Iterator[Callable[[], None]]:
    """Start the server, and give a function that waits until it answers."""

    def wait_until_ready() -> None:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection((ADDRESS, port), timeout=1):
                return
            time.sleep(0.05)
        raise FileError(log, "the FiftyOne App did not start; this file says why")

    command = [sys.executable, "-P", "-m", __name__, "--port", str(port), "--address", ADDRESS]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        ) as server,
    ):
        yield wait_until_ready  # leaving closes its input


def _end_when_input_closes() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve() -> None:
    threading.Thread(target=_end_when_input_closes, daemon=True).start()
    claim_process()
    os.environ["FIFTYONE_SERVER"] = "1"
    with telemetry_off():
        connect()
        runpy.run_module("fiftyone.server.main", run_name="__main__")


if __name__ == "__main__":
    _serve()
