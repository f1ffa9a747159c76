"""Which gathers the frames of a video better, without comparing pixels: our signature, or imagehash's pHash.

A video should become one run, and PlantVillage's leaves of different classes should not be paired at all.

Usage: python benchmarks/first_pass.py
"""

import shutil
from pathlib import Path

import inputs
import numpy as np
import videos
from cliffs import video
from PIL import Image
from timing import peer, print_row

from leafcurate.curation.dedupe.candidates import by_signature
from leafcurate.curation.dedupe.fingerprints import View, fingerprint_views
from leafcurate.curation.resolve.components import connected_groups
from leafcurate.files.images import StoredFile

FRAMES = 300


def lab_leaves(folder: Path) -> Path:
    """Each file's name starts with its class."""
    folder.mkdir(parents=True)
    for number, photo in enumerate(sorted(inputs.CORPUS.glob("plantvillage-tomato/*/*"))):
        shutil.copyfile(photo, folder / f"{photo.parent.name}-{number}.jpg")
    return folder


def by_ours(folder: Path) -> list[tuple[str, str]]:
    files = sorted(folder.iterdir())
    [prints] = fingerprint_views([("", View(StoredFile(str(file), Image.open(file).size, True))) for file in files])
    pairs = by_signature(prints, np.ones(len(files), bool), 1)
    return [(files[first].name, files[second].name) for first, second in pairs]


def by_phash(folder: Path) -> list[tuple[str, str]]:
    return [tuple(pair.split("+")) for pair in peer("imagehash_pairs", folder).split()]


def main() -> None:
    print_row(["", *(f"{camera}: runs" for camera in videos.CAMERAS), "lab pairs", "of two classes", "largest run"])
    for name, pairs_in in {"ours": by_ours, "pHash": by_phash}.items():
        cells = []
        for camera in videos.CAMERAS:
            runs = connected_groups(pairs_in(inputs.kept(video, camera, FRAMES)))
            cells.append(FRAMES - sum(len(run) - 1 for run in runs))
        pairs = pairs_in(inputs.kept(lab_leaves))
        wrong = sum(first.split("-")[0] != second.split("-")[0] for first, second in pairs)
        print_row([name, *cells, len(pairs), wrong, max(map(len, connected_groups(pairs)))])


if __name__ == "__main__":
    main()
