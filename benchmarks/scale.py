"""Seconds and peak memory at PlantVillage's size, at a tenth of it, for 100 newcomers, and for a million rows.

Usage: python benchmarks/scale.py
"""

import shutil
from functools import partial
from pathlib import Path

import inputs
from planted import RETOUCHED
from timing import peer, print_row, scratch_folder, seconds, seconds_and_megabytes

from leafcurate import Dataset


def timed(title: str, *commands: list[object]) -> None:
    measured = {command[0]: seconds_and_megabytes(*command) for command in commands}
    cells = (f"{name} {taken:.1f} s, {peak:.0f} MB" for name, (taken, peak) in measured.items())
    print_row([title, *cells, sum(taken for taken, _ in measured.values())])


def print_copies_found(leaves: Path) -> None:
    original_of = {
        Path(origin.path).stem: image.duplicate_of or image.id
        for image in Dataset(leaves).images()
        for origin in image.origins
    }
    copies = [name for name in original_of if name.startswith("copy") and not name.endswith(RETOUCHED)]
    found = sum(original_of[name] == original_of[f"leaf-{name.split('-')[1]}"] for name in copies)
    distinct = [original for name, original in original_of.items() if name.startswith("leaf")]
    print(
        f"{found} of {len(copies)} unchanged copies marked; {len(distinct) - len(set(distinct))} distinct images joined"
    )


def main() -> None:
    for count in (inputs.PLANTVILLAGE_IMAGES // 10, inputs.PLANTVILLAGE_IMAGES):
        source, newcomers = inputs.kept(inputs.generated, count), inputs.kept(inputs.generated, 100, 100_000)
        with scratch_folder() as scratch:
            leaves = scratch / "leaves"
            timed(f"{count:,} images", ["merge", source, "--into", leaves], ["dedupe", leaves], ["split", leaves])
            timed("100 more", ["merge", newcomers, "--into", leaves], ["dedupe", leaves])
            print_copies_found(leaves)
            timed("then", ["merge", source, "--into", leaves], ["split", leaves], ["export", leaves, scratch / "out"])
            timed("and", ["audit", leaves], ["list", leaves, "--json"])
            print(f"cache: {sum(file.stat().st_size for file in leaves.glob('cache/*/*')) / 1e6:.0f} MB")
            print(f"imagehash: {seconds(partial(peer, 'imagehash_pairs', source)):.1f} s")
    with scratch_folder() as scratch:
        timed("A million rows", ["split", shutil.copytree(inputs.kept(inputs.table, 1_000_000), scratch / "table")])
        embedded = inputs.kept(inputs.large, 200, "embedded")
        timed("200 LabelMe files that hold 12 MP photos", ["merge", embedded, "--into", scratch / "leaves"])


if __name__ == "__main__":
    main()
