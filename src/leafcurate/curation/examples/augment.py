"""`augment`: save a recipe, and show what it will do. The copies are made by `export` and `train`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from leafcurate.augment.recipe import Recipe, load_recipe, recipe_from_dict
from leafcurate.augment.sample import Donors, Sample
from leafcurate.augment.sheet import TILE, contact_sheet
from leafcurate.curation.examples.copies import CopyTask, Decoded, load_donors, save_donors
from leafcurate.curation.examples.splits import Example, splits_of
from leafcurate.curation.notes import title_for
from leafcurate.curation.store import Store
from leafcurate.parallel.pool import Workers, map_shards
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.records import Object
from leafcurate.schemas.settings import checked_seed
from leafcurate.schemas.summary import Summary

NO_RECIPE = "none"
SHEET = "augment-preview.jpg"
_SHEET_IMAGES = 10
_SHEET_COPIES = 2


def augment(store: Store, name_or_file: str | Path, seed: int | None, balance: bool, workers: Workers) -> Summary:
    if name_or_file == NO_RECIPE:
        return _remove_recipe(store)
    recipe = load_recipe(name_or_file)
    recipe.seed, recipe.balance = recipe.seed if seed is None else checked_seed(seed), balance or recipe.balance
    with store.locked():
        contents = store.read()
        if not contents.settings.split:
            raise CurateError(f"only the training part is augmented, so run `curate split {store.root}` first")
        fold = 1 if contents.settings.split.folds else None
        if not (train := splits_of(store, contents, fold)["train"]):
            raise CurateError(f"{store.root} has no training image to augment")
        table = _counts(store, recipe, train, workers)
        _write_sheet(store.scratch / SHEET, recipe, train)
        contents.settings.recipe = recipe.to_dict()
        changed = store.commit(
            contents, f"augment --recipe {recipe.name} --seed {recipe.seed}" + " --balance" * recipe.balance
        )
        (store.scratch / SHEET).replace(store.root / SHEET)
    return Summary(
        title=title_for(f"Saved recipe {recipe.name} in", store.root, contents, changed),
        table=table,
        notes=[
            f"Boxes in the training part{' of fold 1' if fold else ''}; val and test stay as they are",
            f"Before and after, with boxes: {store.root / SHEET}",
        ],
        next_command=[
            "curate",
            "export",
            str(store.root),
            "OUT",
            "--format",
            "yolo",
            *(["--fold", "1"] if fold else []),
        ],
    )


def _remove_recipe(store: Store) -> Summary:
    with store.locked():
        contents = store.read()
        contents.settings.recipe = None
        store.commit(contents, f"augment --recipe {NO_RECIPE}")
        (store.root / SHEET).unlink(missing_ok=True)
    return Summary(title=f"{store.root} has no recipe (revision {contents.revision})")


def _counts(store: Store, recipe: Recipe, train: list[Example], workers: Workers) -> dict[str, dict[str, int | float]]:
    donors = save_donors(store.scratch.resolve(), train)
    orders = [
        CopyTask(example, "", copies) for example, copies in zip(train, recipe.copies(train), strict=True) if copies
    ]
    before = Counter(_class_of(item) for example in train for item in example.objects)
    copies = map_shards(
        partial(_classes_of_copies, recipe.to_dict(), donors), orders, "Counting", workers.sharing(donors)
    )
    after = before + Counter(name for copy in copies for name in copy)
    table: dict[str, dict[str, int | float]] = {
        name: {"before": before[name], "after": after[name]} for name in sorted(after)
    }
    table["(all boxes)"] = {"before": before.total(), "after": after.total()}
    table["(images)"] = {"before": len(train), "after": len(train) + len(copies)}
    return table


def _class_of(item: Object) -> str:
    return f"{item.label} {item.stage or ''}".strip()


def _classes_of_copies(saved_recipe: dict[str, Any], donors: Path, orders: Sequence[CopyTask]) -> list[list[str]]:
    """The very draws that an export makes, without their pixels."""
    recipe = recipe_from_dict(saved_recipe)
    samples = (recipe.draw(o.example, load_donors(donors), copy) for o in orders for copy in range(1, o.copies + 1))
    return [list(map(_class_of, sample.layout.objects)) for sample in samples if sample.steps]


def _write_sheet(path: Path, recipe: Recipe, train: list[Example]) -> None:
    donors, samples = Donors(train), []
    for example in map(Decoded, train[:: max(len(train) // _SHEET_IMAGES, 1)][:_SHEET_IMAGES]):
        samples.append(Sample(example, 2 * TILE))
        samples += [recipe.draw(example, donors, copy, max_side=2 * TILE) for copy in range(1, _SHEET_COPIES + 1)]
    contact_sheet(samples, 2 * (1 + _SHEET_COPIES)).save(path, quality=90)
