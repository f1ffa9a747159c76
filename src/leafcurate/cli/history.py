"""The commands that show a dataset's revisions, and step back through them."""

import leafcurate
from leafcurate.cli.options import DatasetPath
from leafcurate.cli.printing import print_rows, print_summary


def log(dataset: DatasetPath) -> None:
    """List the revisions, newest first."""
    revisions = leafcurate.Dataset(dataset).log()
    rows = [[revision.number, revision.time, revision.images, revision.command] for revision in revisions]
    print_rows([["revision", "time", "images", "command"], *rows], left_aligned=4)


def undo(dataset: DatasetPath) -> None:
    """Reverse the last change. Repeat to go further back."""
    print_summary(leafcurate.Dataset(dataset).undo())
