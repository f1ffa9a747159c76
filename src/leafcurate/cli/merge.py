"""The `merge` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import leafcurate
from leafcurate.cli.options import Ray, Workers
from leafcurate.cli.printing import print_summary


def merge(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Folders, or zip, tar or 7z archives.")],
    into: Annotated[Path, Option(metavar="DATASET", help="The dataset to make or add to.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The source's name in the dataset. [default: its folder's]")
    ] = None,
    format: Annotated[str | None, Option(metavar="NAME", help="Read only this format. [default: recognised]")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of text that is not Unicode, such as gbk. [default: guessed]")
    ] = None,
    crop: Annotated[str | None, Option(metavar="NAME", help="The crop, for labels that name none.")] = None,
    label_map: Annotated[Path | None, Option("--map", metavar="FILE", help="Labels to rename, join or drop.")] = None,
    only: Annotated[list[str] | None, Option(metavar="PATTERN", help='Keep these labels, as "tomato/*".')] = None,
    taxonomy: Annotated[Path | None, Option(metavar="FILE", help="More crops, conditions and aliases.")] = None,
    setting: Annotated[
        str | None, Option(metavar="lab|field", help="Where all the photos were taken. [default: measured]")
    ] = None,
    boxes: Annotated[
        str | None, Option(metavar="leaf|lesion", help="What the drawn boxes mark. [default: measured on lab photos]")
    ] = None,
    sensors: Annotated[list[Path] | None, Option(metavar="FILE", help="Readings, trees and plots.")] = None,
    model_inputs: Annotated[
        list[str] | None,
        Option("--model-input", metavar="COLUMN", help="Another column of --sensors that models may be given."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Stop at the first fault and change nothing.")] = False,
    as_is: Annotated[bool, Option("--as-is", help="Use a source that was held back: its boxes are right.")] = False,
    credit: Annotated[str | None, Option(metavar="TEXT", help="Who made these sources, for reports.")] = None,
    licence: Annotated[str | None, Option("--licence", "--license", metavar="TEXT", help="Their licence.")] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Bring sources into a dataset, under one schema."""
    summary = leafcurate.Dataset(into, workers=workers, ray=ray).merge(
        *sources,
        name=name,
        format=format,
        encoding=encoding,
        crop=crop,
        label_map=label_map,
        only=only or (),
        taxonomy=taxonomy,
        setting=setting,
        boxes=boxes,
        sensors=sensors or (),
        model_inputs=model_inputs or (),
        strict=strict,
        as_is=as_is,
        credit=credit,
        licence=licence,
    )
    print_summary(summary)
