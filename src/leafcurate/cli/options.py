"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="The dataset's folder.")]
Workers = Annotated[
    int | None, Option(min=1, max=1024, metavar="N", help="Processes at work. [default: one for each core]")
]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the per-image work on this Ray cluster: HOST:PORT, or auto.")
]
Fold = Annotated[int | None, Option(metavar="K", help="Which fold, from 1, of a dataset split into folds.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same result. [default: 0]")]
DataPath = Annotated[Path, Argument(metavar="DATA", help="A dataset, an export, or anything that merge reads.")]
Where = Annotated[
    str | None, Option(metavar="SQL", help="Only the images that meet this condition, as \"crop = 'tomato'\".")
]
