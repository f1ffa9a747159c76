"""The commands from dedupe to export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import leafcurate
from leafcurate.cli.options import DatasetPath, Fold, Ray, Seed, Workers
from leafcurate.cli.printing import print_summary
from leafcurate.schemas.settings import DEFAULT_RECIPE


def dedupe(dataset: DatasetPath, workers: Workers = None, ray: Ray = None) -> None:
    """Mark copies, and group shots of one subject."""
    print_summary(leafcurate.Dataset(dataset, workers=workers, ray=ray).dedupe())


def split(
    dataset: DatasetPath,
    ratios: Annotated[str | None, Option(metavar="TRAIN:VAL:TEST", help="[default: as before, or 7:2:1]")] = None,
    folds: Annotated[int | None, Option(metavar="K", help="Cross-validation folds, in place of ratios.")] = None,
    seed: Seed = None,
    group_by: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Also keep these together: plot, day...")
    ] = None,
    keep_test: Annotated[bool, Option("--keep-test", help="Keep each source's published test split.")] = False,
    test_source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Hold this source out, as the whole test split.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Forget the earlier split and its settings.")] = False,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Split into train, val and test, or folds, without leakage.

    With the same settings as before, only images merged since are placed.
    """
    summary = leafcurate.Dataset(dataset, workers=workers, ray=ray).split(
        ratios,
        folds=folds,
        seed=seed,
        group_by=group_by or (),
        keep_test=keep_test,
        test_source=test_source or (),
        fresh=fresh,
    )
    print_summary(summary)


def augment(
    dataset: DatasetPath,
    recipe: Annotated[
        str, Option(metavar="field|tomato|apricot|FILE|none", help="Ours, a paper's, or your own.")
    ] = DEFAULT_RECIPE,
    seed: Seed = None,
    balance: Annotated[bool, Option("--balance", help="Spend the copies on rare classes and stages.")] = False,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Set the recipe that export and train apply to the training split."""
    print_summary(leafcurate.Dataset(dataset, workers=workers, ray=ray).augment(recipe, seed=seed, balance=balance))


def export(
    dataset: DatasetPath,
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder, or an earlier export to replace.")],
    format: Annotated[
        str, Option(metavar="NAME", help="yolo, coco, voc, labelme, folders, crops or parquet.")
    ] = "yolo",
    fold: Fold = None,
    stage_classes: Annotated[bool, Option("--stage-classes", help="One class for each disease and stage.")] = False,
    max_side: Annotated[int | None, Option(metavar="PIXELS", help="Shrink larger photos to this.")] = None,
    tile: Annotated[int | None, Option(metavar="PIXELS", help="Cut larger photos into tiles of this side.")] = None,
    mix: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=SHARE",
            help="The most that lab, field or a source may make up of training. [default: lab=0.25]",
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Discard edits made in the earlier export.")] = False,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Write the dataset in a trainer's format."""
    summary = leafcurate.Dataset(dataset, workers=workers, ray=ray).export(
        out, format, fold=fold, stage_classes=stage_classes, max_side=max_side, tile=tile, mix=mix, overwrite=overwrite
    )
    print_summary(summary)
