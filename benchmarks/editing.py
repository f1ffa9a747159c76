"""Seconds for the edits beside `split`, on a table of PlantVillage's size.

Usage: python benchmarks/editing.py
"""

import shutil
from functools import partial
from pathlib import Path

import inputs
from timing import curate, print_row, scratch_folder, seconds


def main() -> None:
    with scratch_folder() as scratch:
        label_map = scratch / "map.yaml"
        label_map.write_text("tomato/disease_0: tomato/disease_1\ntomato/disease_2: drop\n")
        leaves = Path(shutil.copytree(inputs.kept(inputs.table, inputs.PLANTVILLAGE_IMAGES), scratch / "leaves"))
        for verb, *options in (
            ["split"],
            ["exclude", "--where", "label LIKE '%_1%' OR box_width < 20"],
            ["exclude", "--where", "source = 'source-1'"],
            ["relabel", "--map", label_map],
            ["relabel", "--suggest"],
            ["include", "--where", "status = 'excluded'"],
        ):
            print_row([" ".join([verb, *options[:1]]), seconds(partial(curate, verb, leaves, *options))])


if __name__ == "__main__":
    main()
