"""`augment`: save a recipe, and show what it will do. The copies are made by `export` and `train`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from leafcurate.augment.recipe import Recipe, load_recipe, recipe_from_dict
from leafcurate.augment.sample import Sample
from leafcurate.augment.sheet import TILE_SIDE, contact_sheet
from leafcurate.curation.examples.copies import CopyTask, Decoded, load_donors
from leafcurate.curation.examples.splits import splits_of
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.notes import title_for
from leafcurate.curation.store import Store
from leafcurate.files.shell import command_line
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
    if seed is not None:
        recipe.seed = checked_seed(seed)
    recipe.balance |= balance
    with store.locked():
        contents = store.read()
        if not contents.settings.split:
            split = command_line("curate", "split", store.root)
            raise CurateError(f"only the training split is augmented, so run `{split}` first")
        fold = 1 if contents.settings.split.folds else None
        train = splits_of(store, contents, fold)["train"]
        if not train:
            raise CurateError(f"{store.root} has no training image to augment")
        stream = ExampleStream(train, recipe)
        table = _counts(store, recipe, stream, workers)
        _write_sheet(store.scratch / SHEET, recipe, stream)
        contents.settings.recipe = recipe.to_dict()
        command = f"augment --recipe {recipe.name} --seed {recipe.seed}"
        changed = store.commit(contents, f"{command} --balance" if recipe.balance else command)
        (store.scratch / SHEET).replace(store.root / SHEET)
    notes = [
        f"Boxes in the training split{' of fold 1' if fold else ''}; val and test stay as they are",
        stream.describe(),
        f"Before and after, with boxes: {store.root / SHEET}",
    ]
    export = ["curate", "export", str(store.root), "OUT", "--format", "yolo"]
    return Summary(
        title=title_for(f"Saved recipe {recipe.name} in", store.root, contents, changed),
        table=table,
        notes=[note for note in notes if note],
        next_command=[*export, "--fold", "1"] if fold else export,
    )


def _remove_recipe(store: Store) -> Summary:
    with store.locked():
        contents = store.read()
        contents.settings.recipe = None
        store.commit(contents, f"augment --recipe {NO_RECIPE}")
        (store.root / SHEET).unlink(missing_ok=True)
    return Summary(title=f"{store.root} has no recipe (revision {contents.revision})")


def _counts(store: Store, recipe: Recipe, stream: ExampleStream, workers: Workers) -> dict[str, dict[str, int | float]]:
    train, donors = stream.examples, stream.save_donors(store.scratch.resolve())
    tasks = [CopyTask(example, "", count) for example, count in zip(train, stream.copies(), strict=True) if count]
    before = Counter(_class_of(item) for example in train for item in example.objects)
    count_copies = partial(_classes_of_copies, recipe.to_dict(), donors)
    copies = map_shards(count_copies, tasks, "Counting", workers.sharing(donors))
    after = before + Counter(name for copy in copies for name in copy)
    table: dict[str, dict[str, int | float]] = {
        name: {"before": before[name], "after": after[name]} for name in sorted(after)
    }
    table["(all boxes)"] = {"before": before.total(), "after": after.total()}
    table["(images)"] = {"before": len(train), "after": len(train) + len(copies)}
    return table


def _class_of(item: Object) -> str:
    return f"{item.label} {item.stage or ''}".strip()


def _classes_of_copies(saved_recipe: dict[str, Any], donors: Path, tasks: Sequence[CopyTask]) -> list[list[str]]:
    """The very draws that an export makes, without their pixels."""
    recipe, classes = recipe_from_dict(saved_recipe), []
    for task in tasks:
        for copy in range(1, task.copies + 1):
            sample = recipe.draw(task.example, load_donors(donors), copy)
            if sample.steps:
                classes.append(list(map(_class_of, sample.layout.objects)))
    return classes


def _write_sheet(path: Path, recipe: Recipe, stream: ExampleStream) -> None:
    """Photos in the proportions in which training meets them, so that scarce field photos are on the sheet."""
    donors, samples = stream.donors(), []
    rows = list(dict.fromkeys(draw.row for draw in stream.epoch(0)))[:_SHEET_IMAGES]
    for example in (Decoded(stream.examples[row]) for row in rows):
        samples.append(Sample(example, 2 * TILE_SIDE))
        samples += [recipe.draw(example, donors, copy, max_side=2 * TILE_SIDE) for copy in range(1, _SHEET_COPIES + 1)]
    contact_sheet(samples, 2 * (1 + _SHEET_COPIES)).save(path, quality=90)
