"""Seconds for each curation command, with its Python call in brackets, beside the best peer for that job.

Usage: python benchmarks/commands.py [INPUT...]
"""

import sys
from functools import partial
from pathlib import Path

import inputs
from timing import curate, peer, print_row, scratch_folder, seconds

from leafcurate import Dataset, audit

# Each input, and the script that converts its format fastest.
INPUTS = {
    "small": (partial(inputs.kept, inputs.small), ["supervision_convert"]),
    "plantdoc": (partial(inputs.warmed, inputs.CORPUS / "plantdoc"), ["datumaro_convert", "roboflow_yolo"]),
    "large": (partial(inputs.kept, inputs.large, 50), ["supervision_convert"]),
    "dense": (partial(inputs.kept, inputs.dense, 200), ["datumaro_convert", "roboflow_yolo"]),
    "generated": (partial(inputs.kept, inputs.generated, 5400), ["datumaro_convert", "imagenet"]),
}
# Each job: our steps, and the peer's.
JOBS = {
    "merge + export": (["merge", "export"], "convert"),
    "dedupe": (["dedupe"], "imagehash"),
    "split": (["split"], "Datumaro"),
    "augment + export": (["augment", "tripled export"], "albumentations"),
    "audit": (["audit"], "CleanVision"),
    **{name: ([name], None) for name in ("merge again", "report", "list", "log", "undo")},
}


def our_steps(source: Path, scratch: Path) -> dict[str, tuple[float, float]]:
    cli, api = scratch / "cli", scratch / "api"
    leaves, dataset = cli / "leaves", Dataset(api / "leaves")
    steps = {
        "merge": (["merge", source, "--into", leaves], partial(dataset.merge, source)),
        "dedupe": (["dedupe", leaves], dataset.dedupe),
        "split": (["split", leaves], dataset.split),
        "export": (["export", leaves, cli / "plain"], partial(dataset.export, api / "plain")),
        "augment": (["augment", leaves, "--recipe", "tomato"], partial(dataset.augment, "tomato")),
        "tripled export": (["export", leaves, cli / "tripled"], partial(dataset.export, api / "tripled")),
        "audit": (["audit", leaves], partial(audit, dataset)),
        "merge again": (["merge", source, "--into", leaves], partial(dataset.merge, source)),
        "report": (["report", leaves, "--out", cli / "report.html"], partial(dataset.report, api / "report.html")),
        "list": (["list", leaves, "--json"], dataset.images),
        "log": (["log", leaves], dataset.log),
        "undo": (["undo", leaves], dataset.undo),
    }
    return {name: (seconds(partial(curate, *command)), seconds(call)) for name, (command, call) in steps.items()}


def peer_steps(source: Path, convert: list[str], scratch: Path) -> dict[str, float]:
    """The last three work on our plain exports."""
    steps = {
        "convert": [*convert, source, scratch / "converted"],
        "imagehash": ["imagehash_pairs", source],
        "CleanVision": ["cleanvision_audit", scratch / "api" / "plain" / "images"],
        "Datumaro": ["datumaro_split", scratch / "api" / "plain"],
        "albumentations": ["albumentations_copies", scratch / "cli" / "plain"],
    }
    return {name: seconds(partial(peer, *step)) for name, step in steps.items()}


def main(names: list[str]) -> None:
    columns = {}
    for name in names:
        source, convert = INPUTS[name][0](), INPUTS[name][1]
        with scratch_folder() as scratch:
            ours, theirs = our_steps(source, scratch), peer_steps(source, convert, scratch)
        columns[name] = [
            f"{sum(ours[step][0] for step in steps):.1f} ({sum(ours[step][1] for step in steps):.1f})"
            + (f" / {theirs[rival]:.1f}" if rival else "")
            for steps, rival in JOBS.values()
        ]
        print(name, *columns[name], sep="; ", file=sys.stderr)
    for row in [("Job", *columns), *zip(JOBS, *columns.values(), strict=True)]:
        print_row(row)
    print(f"--help: {sorted(seconds(partial(curate, '--help')) for _ in range(5))[2]:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or list(INPUTS))
