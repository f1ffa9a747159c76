"""The commands that cut a dataset down and rename its classes."""

from pathlib import Path
from typing import Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DatasetPath, Ray, Where, Workers
from leafcurate.cli.printing import plain, print_summary
from leafcurate.schemas.errors import UsageError


def exclude(
    dataset: DatasetPath,
    where: Where = None,
    cap: Annotated[
        int | None, Option(min=1, metavar="N", help="Keep the N most varied of the chosen images in each class.")
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Take images, or a whole source, out of use. Nothing is deleted."""
    print_summary(leafcurate.Dataset(dataset, workers=workers, ray=ray).exclude(where, cap=cap))


def include(
    dataset: DatasetPath,
    where: Annotated[str, Option(metavar="SQL", help="The images to bring back, such as \"crop = 'potato'\".")],
) -> None:
    """Bring back images that `exclude` or a review took out."""
    print_summary(leafcurate.Dataset(dataset).include(where))


def relabel(
    dataset: DatasetPath,
    label_map: Annotated[
        Path | None, Option("--map", metavar="FILE", help="YAML or a table: each class's new name, or `drop`.")
    ] = None,
    suggest: Annotated[
        bool, Option("--suggest", help="Print a map, from near names and from copies that disagree.")
    ] = False,
) -> None:
    """Rename, merge or drop classes."""
    if suggest == (label_map is not None):
        raise UsageError("give either --map FILE or --suggest")
    if label_map:
        print_summary(leafcurate.Dataset(dataset).relabel(label_map))
    else:
        print(plain(leafcurate.Dataset(dataset).suggest_labels()), end="")
