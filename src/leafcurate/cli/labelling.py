"""The command that boxes class-only field photos."""

from pathlib import Path
from typing import Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DatasetPath
from leafcurate.cli.printing import print_summary


def label(
    dataset: DatasetPath,
    run: Annotated[
        Path | None, Option("--run", metavar="RUN", help="Use this detector. [default: train one on the drawn boxes]")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="How long to train it. [default: 10]")] = None,
) -> None:
    """Box the field photos that have only a class. Doubtful ones wait for review."""
    print_summary(leafcurate.Dataset(dataset).label(run=run, minutes=minutes))
