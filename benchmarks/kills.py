"""Kill the writing commands at random times, on real photos with their helpers at work, and check what is left.

Usage: python benchmarks/kills.py [KILLS]
"""

import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import inputs
from timing import CURATE, scratch_folder

from leafcurate import CurateError, Dataset

COMMANDS = [
    ["merge", inputs.CORPUS / "plantvillage-tomato", "--into", "leaves"],
    ["merge", inputs.CORPUS / "field-labelme", "--into", "leaves"],
    ["dedupe", "leaves"],
    ["split", "leaves"],
    ["export", "leaves", "out", "--format", "coco"],
    ["augment", "leaves", "--recipe", "apricot"],
    ["export", "leaves", "out"],
    ["undo", "leaves"],
]


def digests(folder: Path) -> dict[str, str]:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items() if name[0] != "."}


def state(folder: Path) -> tuple[object, dict[str, str]]:
    head = None
    with suppress(CurateError):  # before the first merge has ended
        head = Dataset(folder / "leaves").log()[0]
    if head:
        stored = digests(folder / "leaves")
        assert all(stored[i.file].startswith(i.id) for i in Dataset(folder / "leaves").images() if i.file)
    return head and (head.number, head.tables, head.settings), digests(folder / "out")


def run(command: list[object], folder: Path, kill_after: float | None = None, *, helpers_too: bool = False) -> bool:
    """Whether it was killed."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([CURATE, *map(str, command)], cwd=folder, start_new_session=True, **quiet) as process:
        with suppress(subprocess.TimeoutExpired):
            assert process.wait(kill_after) == 0
            return False
        (os.killpg if helpers_too else os.kill)(process.pid, signal.SIGKILL)
    return True


def main(kills: int) -> None:
    rng, left = random.Random(0), Counter()
    with scratch_folder() as scratch:
        before = scratch / "0"
        before.mkdir()
        for number, command in enumerate(COMMANDS):
            after, started = shutil.copytree(before, scratch / str(number + 1)), time.perf_counter()
            run(command, after)
            taken, old, new = time.perf_counter() - started, state(before), state(after)
            while left.total() < kills * (number + 1) / len(COMMANDS):
                folder = shutil.copytree(before, scratch / "trial")
                if run(command, folder, rng.uniform(0.3, 1) * taken, helpers_too=rng.random() < 0.5):
                    now = state(folder)
                    marked = "leafcurate-export-UNFINISHED.json" in now[1]
                    assert now in (old, new) or (marked and now[0] == old[0]), command
                    left["a marked export" if marked else "the old state" if now == old else "the new state"] += 1
                    if now != new:
                        run(command, folder)
                    assert state(folder) == new, command
                shutil.rmtree(folder)
            before = after
    print(f"{left.total()} kills left", dict(left), "and running the command again gave the new state each time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
