"""Inputs on which a careless method takes quadratic time or memory: video frames, and a photo with 5,000 boxes.

Each video should end as one group, in at most three times the CPU seconds of as many unrelated photos.
`replicate` should stay under 500 MB.

Usage: python benchmarks/cliffs.py [FRAMES] [CAMERA...]
"""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import inputs
import videos
from timing import CURATE, curate, print_row, scratch_folder

from leafcurate import Dataset


def unrelated(folder: Path, count: int) -> Path:
    folder.mkdir(parents=True)
    photos = [*inputs.CORPUS.glob("plantdoc/*/images/*"), *inputs.CORPUS.glob("field-labelme/*.jpg")]
    for photo in random.Random(0).sample(sorted(photos), count):
        shutil.copyfile(photo, folder / photo.name)
    return folder


def video(folder: Path, camera: str, count: int) -> Path:
    photos = sorted(inputs.CORPUS.glob("field-labelme/*.jpg"))[::9]
    return videos.film(folder, photos, videos.CAMERAS[camera], count)


def cpu_seconds_and_megabytes(*arguments: object) -> tuple[float, float]:
    """Of a command on one worker, so that other work on the machine matters little."""
    process = subprocess.Popen([CURATE, *map(str, arguments), "--workers", "1"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def dedupe_videos(count: int, cameras: list[str]) -> None:
    print_row([f"{count:,} images", "dedupe, CPU seconds", "times the first", "MB", "kept", "groups"])
    sources = {"unrelated": inputs.kept(unrelated, count)}
    sources |= {camera: inputs.kept(video, camera, count) for camera in cameras}
    seconds = {}
    for name, source in sources.items():
        with scratch_folder() as scratch:
            curate("merge", source, "--into", scratch / "leaves")
            seconds[name], peak = cpu_seconds_and_megabytes("dedupe", scratch / "leaves")
            kept = [image.group for image in Dataset(scratch / "leaves").images() if image.status == "kept"]
        print_row([name, seconds[name], seconds[name] / seconds["unrelated"], round(peak), len(kept), len(set(kept))])


def replicate_among_many_boxes() -> None:
    with scratch_folder() as scratch:
        leaves, recipe = scratch / "leaves", scratch / "recipe.yaml"
        recipe.write_text("growth: 3\nsteps: [replicate]\n")
        curate("merge", inputs.kept(inputs.dense, 4, 5000), "--into", leaves)
        curate("split", leaves)
        curate("augment", leaves, "--recipe", recipe)
        taken, peak = cpu_seconds_and_megabytes("export", leaves, scratch / "out")
    print(f"export with replicate, 5,000 boxes a photo: {taken:.1f} CPU seconds, {peak:.0f} MB")


if __name__ == "__main__":
    dedupe_videos(int(sys.argv[1]) if len(sys.argv) > 1 else 3000, sys.argv[2:] or list(videos.CAMERAS))
    replicate_among_many_boxes()
