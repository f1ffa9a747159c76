"""Running and measuring our commands and the peers' scripts, as whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import psutil

from leafcurate.detectors import CACHE, ULTRALYTICS_SETTINGS

CURATE = Path(sys.executable).with_name("curate")
PEERS = Path(__file__).resolve().parent / "peers"
QUIET = ULTRALYTICS_SETTINGS | {
    "FIFTYONE_DO_NOT_TRACK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "QT_QPA_PLATFORM": "offscreen",
}


def seconds(work: Callable[[], object]) -> float:
    os.sync()  # or it would pay for the writes of the job before it
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def curate(*arguments: object) -> None:
    subprocess.run([CURATE, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def peers_python() -> Path:
    """An environment of their own, made on first use."""
    folder = inputs.KEPT / "peers"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "-r", PEERS / "requirements.txt"], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def peer(script: str, *arguments: object, python: str | None = None) -> str:
    """The last line that the script prints."""
    command = [python or peers_python(), PEERS / f"{script}.py", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | QUIET, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip().rpartition("\n")[2]


def lend_ultralytics_a_font() -> None:
    """Or it downloads one."""
    import matplotlib

    (CACHE / "Ultralytics").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), CACHE / "Ultralytics" / "Arial.ttf")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def race(jobs: Mapping[str, Callable[[Path], object]], rounds: int = 3) -> dict[str, float]:
    """Each job's median seconds. They take turns, and each run gets an empty folder."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            with scratch_folder() as folder:
                times[name].append(seconds(lambda job=job, folder=folder: job(folder)))
    return {name: statistics.median(own) for name, own in times.items()}


def seconds_and_megabytes(*arguments: object) -> tuple[float, float]:
    """Of a command, with the peak resident memory of all its processes together."""
    peak, ended, others = 0, threading.Event(), set(psutil.Process().children(recursive=True))

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                members = set(psutil.Process().children(recursive=True)) - others
                peak = max(peak, sum(member.memory_info().rss for member in members))

    threading.Thread(target=watch, daemon=True).start()
    taken = seconds(lambda: curate(*arguments))
    ended.set()
    return taken, peak / 1e6


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
