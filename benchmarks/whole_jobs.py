"""Several steps in a row, beside the peers chained together: the median of three alternating rounds.

Usage: python benchmarks/whole_jobs.py
"""

import json
from collections.abc import Callable
from pathlib import Path

import inputs
from timing import curate, peer, print_row, race, scratch_folder

from leafcurate import Dataset

Job = Callable[[Path], object]


def both_ways(source: Path, *steps: str) -> dict[str, Job]:
    def commands(at: Path) -> None:
        curate("merge", source, "--into", at / "leaves")
        for step in steps:
            curate(step, at / "leaves", *{"augment": ["--recipe", "tomato"], "export": [at / "out"]}.get(step, []))

    def calls(at: Path) -> None:
        leaves = Dataset(at / "leaves")
        leaves.merge(source)
        for step in steps:
            getattr(leaves, step)(*{"augment": ["tomato"], "export": [at / "out"]}.get(step, []))

    return {"commands": commands, "Python": calls}


def compare(title: str, ours: dict[str, Job], theirs: Job) -> None:
    times = race(ours | {"peers": theirs})
    peers = times.pop("peers")
    print_row([title, *(f"{name} {taken:.1f} ({peers / taken:.1f}x)" for name, taken in times.items()), peers])


def main() -> None:
    plantdoc, large = inputs.warmed(inputs.CORPUS / "plantdoc"), inputs.kept(inputs.large, 200)

    def pipeline(at: Path) -> None:
        steps = {"merge": {"sources": [str(plantdoc)]}, "augment": {"recipe": "tomato"}, "export": {"out": "out"}}
        (at / "job.yaml").write_text(json.dumps({"dataset": "leaves", **steps}))
        curate("run", at / "job.yaml")

    whole = both_ways(plantdoc, "dedupe", "split", "augment", "export")
    compare("plantdoc, the whole job", whole | {"run": pipeline}, lambda at: peer("chain", plantdoc, at))
    with scratch_folder() as at:
        whole["Python"](at)
        images = Dataset(at / "leaves").images()
        copies = sum(len(image.origins) - (image.status == "kept") for image in images if image.status != "excluded")
        augmented = len(list((at / "out").rglob("*-aug?.jpg")))
        print(
            f"ours: {copies} duplicates, {augmented} augmented copies; peers: {peer('chain', plantdoc, at / 'theirs')}"
        )
    compare("200 of 12 MP, merge + dedupe", both_ways(large, "dedupe"), lambda _: peer("imagehash_pairs", large))
    for shapes in ("polygons", "rectangles"):
        source = inputs.kept(inputs.plantdoc_as_labelme, shapes)
        title, ours = f"LabelMe {shapes}, merge + export", both_ways(source, "export")
        compare(title, ours, lambda at, source=source: peer("supervision_convert", source, at))


if __name__ == "__main__":
    main()
