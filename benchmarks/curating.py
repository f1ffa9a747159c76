"""Seconds for `stats`, `show`, `exclude` and `relabel` beside `split`, at PlantVillage's size.

Each should take at most twice as long as `split`. Every round starts from the same deduplicated dataset, and the first
`stats` includes measuring the backgrounds.

Usage: python benchmarks/curating.py [IMAGES]
"""

import os
import shutil
import statistics
import sys
from functools import partial

import inputs
from timing import curate, print_row, scratch_folder, seconds

_ROUNDS = 3


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else inputs.PLANTVILLAGE_IMAGES
    with scratch_folder() as scratch:
        start, leaves, label_map = scratch / "start", scratch / "leaves", scratch / "map.yaml"
        label_map.write_text("tomato/septoria_leaf_spot: tomato/late_blight\n")
        curate("merge", inputs.kept(inputs.generated, count), "--into", start)
        curate("dedupe", start)
        commands: dict[str, list[object]] = {
            "split": ["split", leaves],
            "stats, the first time": ["stats", leaves],
            "stats": ["stats", leaves],
            "stats --where": ["stats", leaves, "--where", "crop = 'tomato'"],
            "show": ["show", leaves, "--where", "crop = 'tomato'", "--out", scratch / "sheet.jpg"],
            "exclude --where": ["exclude", leaves, "--where", "crop != 'tomato'"],
            "relabel": ["relabel", leaves, "--map", label_map],
            "exclude --cap 100": ["exclude", leaves, "--cap", 100],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(_ROUNDS):
            shutil.copytree(start, leaves, copy_function=os.link)  # no command changes a file in place
            for name, command in commands.items():
                times[name].append(seconds(partial(curate, *command)))
            shutil.rmtree(leaves)
    medians = {name: statistics.median(own) for name, own in times.items()}
    print_row([f"{count:,} images", "seconds", "times split's"])
    for name, taken in medians.items():
        print_row([name, taken, taken / medians["split"]])


if __name__ == "__main__":
    main()
