"""Merge plus dedupe beside the peers, and our exports read by their importers. docs/benchmarks.md sets the peers up.

Usage: python benchmarks/against_peers.py PEERS_PYTHON FIFTYONE_PYTHON LABELME_PYTHON
"""

import os
import shutil
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
from commands import curate, seconds

from leafcurate import Dataset

ROUNDS = 5
QUIET = {"FIFTYONE_DO_NOT_TRACK": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "QT_QPA_PLATFORM": "offscreen"}


def peer(python: str, script: str, *arguments: object) -> str:
    command = [python, Path(__file__).parent / "peers" / f"{script}.py", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | QUIET, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip().rpartition("\n")[2]


def time_plantdoc(scratch: Path, peers: str, fiftyone: str) -> None:
    source, rounds = inputs.CORPUS / "plantdoc", []
    jobs = {
        "merge": partial(curate, "merge", source, "--into", scratch / "leaves"),
        "dedupe": partial(curate, "dedupe", scratch / "leaves"),
        "Datumaro": partial(peer, peers, "datumaro_convert", source, scratch),
        "imagehash": partial(peer, peers, "imagehash_pairs", source),
    }
    for _ in range(ROUNDS):
        rounds.append([seconds(job) for job in jobs.values()])
        shutil.rmtree(scratch)
    print(
        *(f"{name} {statistics.median(t):.2f} s" for name, t in zip(jobs, zip(*rounds, strict=True), strict=True)),
        sep=", ",
    )
    print(f"FiftyOne Brain {seconds(partial(peer, fiftyone, 'fiftyone_brain', source)):.1f} s")


def check_importers(scratch: Path, fiftyone: str, labelme: str) -> None:
    (dataset := Dataset(scratch / "leaves")).merge(inputs.CORPUS / "field-labelme", inputs.CORPUS / "taiwan-layout")
    dataset.split()
    for name in ("yolo", "coco", "voc", "labelme"):
        val = dataset.export(scratch / name, name).table["val"]
        reader = (labelme, "labelme_open") if name == "labelme" else (fiftyone, "fiftyone_import")
        read = peer(*reader, name, scratch / name)
        assert read == f"{val['images']} {val['boxes']}", (name, read, val)
        print(f"{reader[1]} reads all {val['images']} images and {val['boxes']} boxes of {name}")


if __name__ == "__main__":
    peers_python, fiftyone_python, labelme_python = sys.argv[1:]
    with TemporaryDirectory() as folder:
        check_importers(Path(folder, "exports"), fiftyone_python, labelme_python)
        time_plantdoc(Path(folder, "timed"), peers_python, fiftyone_python)
