"""Seconds for each command, through the command line and the Python API, and the peak memory of a large merge.

Usage: python benchmarks/commands.py
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import psutil

from leafcurate import Dataset, audit

CURATE = Path(sys.executable).with_name("curate")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def curate(*arguments: object) -> None:
    subprocess.run([CURATE, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def time_steps(sources: list[Path], scratch: Path) -> dict[str, tuple[float, float]]:
    leaves, out, dataset = scratch / "cli", scratch / "cli-out", Dataset(scratch / "api")
    steps = {
        "merge": (["merge", *sources, "--into", leaves], partial(dataset.merge, *sources)),
        "dedupe": (["dedupe", leaves], dataset.dedupe),
        "split": (["split", leaves], dataset.split),
        "augment": (["augment", leaves, "--recipe", "tomato"], partial(dataset.augment, "tomato")),
        "export": (["export", leaves, out], partial(dataset.export, scratch / "api-out")),
        "audit": (["audit", leaves], partial(audit, dataset)),
        "list": (["list", leaves, "--json"], dataset.images),
    }
    timed = {name: (seconds(partial(curate, *command)), seconds(call)) for name, (command, call) in steps.items()}
    shutil.rmtree(scratch)
    return timed


def peak_megabytes(*arguments: object) -> float:
    """Of the command and its workers together."""
    process, peak = psutil.Popen([CURATE, *map(str, arguments)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 2**20


def main() -> None:
    print(f"--help: {sorted(seconds(partial(curate, '--help')) for _ in range(5))[2]:.2f} s")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        cases = {
            "50 photos": [inputs.small(scratch / "small")],
            "four sources": inputs.FOUR_SOURCES,
            "100 of 12 MP": [inputs.large(scratch / "large", 100)],
        }
        for name, sources in cases.items():
            timed = time_steps(sources, scratch / "work")
            print(f"{name}: " + ", ".join(f"{step} {cli:.1f} ({api:.1f})" for step, (cli, api) in timed.items()))
        embedded = inputs.large(scratch / "embedded", 200, embedded=True)
        print(f"200 embedded 12 MP photos: {peak_megabytes('merge', embedded, '--into', scratch / 'dataset'):.0f} MB")


if __name__ == "__main__":
    main()
