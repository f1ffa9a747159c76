"""The FiftyOne App, served on this machine alone, by a process that ends when its parent does.

FiftyOne's own launcher starts the server only once the caller has imported FiftyOne, which takes seconds in each.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from leafcurate.parallel.process import claim_process
from leafcurate.reviewing.fiftyone_editor.database import connect
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.telemetry import telemetry_off

ADDRESS = "127.0.0.1"
_USUAL_PORT = 5151
# Only this process gets them, so the user's own FiftyOne keeps its settings and its plug-ins.
_SETTINGS = {
    "FIFTYONE_SERVER": "1",
    "FIFTYONE_PLUGINS_DIR": str(Path(__file__).parent),
    "FIFTYONE_PLUGINS_CACHE_ENABLED": "true",
}
_QUIET_SECONDS = 0.5  # with no request for so long, the page has nothing more on its way
_LONGEST_WAIT_SECONDS = 30  # for a request that hangs


def free_port(asked: int | None) -> int:
    for port in [asked] if asked else [_USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((ADDRESS, port)) as probe:
            return probe.getsockname()[1]
    raise CurateError(f"port {asked} is in use: choose another")


@contextmanager
def serving(port: int, log: Path) -> Iterator[Callable[[], None]]:
    """Start the server, and give a function that waits until it answers. Leaving waits for its last save."""

    def wait_until_ready() -> None:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection((ADDRESS, port), timeout=1):
                return
            time.sleep(0.05)
        raise FileError(log, "the FiftyOne App did not start; this file says why")

    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | _SETTINGS,
            # Either keeps the terminal's Ctrl-C from the server: the first on POSIX, the second on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as server,
    ):
        yield wait_until_ready  # leaving closes its input


class _Saves:
    """Counts the requests to operators that are under way, as the plug-in's saves are among them."""

    def __init__(self) -> None:
        self.under_way, self.last_end = 0, 0.0

    def counted(self, app: Any) -> Any:
        async def counting_app(scope: dict[str, Any], receive: Any, send: Any) -> None:
            if scope.get("path") != "/operators/execute":
                return await app(scope, receive, send)
            self.under_way += 1
            try:
                return await app(scope, receive, send)
            finally:
                self.under_way, self.last_end = self.under_way - 1, time.monotonic()

        return counting_app

    def wait(self) -> None:
        began = time.monotonic()
        while self.under_way or time.monotonic() < max(began, self.last_end) + _QUIET_SECONDS:
            if time.monotonic() > began + _LONGEST_WAIT_SECONDS:
                return
            time.sleep(0.05)


def end_when_input_closes(before_ending: Callable[[], None]) -> None:
    # On Windows, loading a library such as numpy hangs while any thread reads standard input. So the pipe is moved.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        os.read(pipe, 1)
        before_ending()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _serve(port: int) -> None:
    saves = _Saves()
    end_when_input_closes(saves.wait)
    claim_process()
    with telemetry_off():
        connect()
        from fiftyone.server import main

        main.app.add_middleware(saves.counted)
        main.start_server(port=port, address=ADDRESS)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
