"""`augment`: save a recipe, and show what it will do. The copies are made by `export` and `train`."""

from pathlib import Path

from leafcurate.augment.recipe import Recipe, load_recipe
from leafcurate.augment.sample import Donors, Sample
from leafcurate.augment.sheet import TILE, contact_sheet
from leafcurate.curation.parts import Example, parts_of
from leafcurate.curation.store import Store
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.settings import checked_seed
from leafcurate.schemas.summary import Summary

NO_RECIPE = "none"
SHEET = "augment-preview.jpg"
_SHEET_IMAGES = 10
_SHEET_COPIES = 2


def augment(store: Store, name_or_file: str | Path, seed: int | None) -> Summary:
    recipe = None if name_or_file == NO_RECIPE else load_recipe(name_or_file)
    if recipe and seed is not None:
        recipe.seed = checked_seed(seed)
    with store.locked():
        contents = store.read()
        folds = contents.settings.split and contents.settings.split.folds
        contents.settings.recipe = recipe.to_dict() if recipe else None
        summary = Summary(title="", next_command=["curate", "export", str(store.root), "OUT", "--format", "yolo"])
        if recipe:
            if not contents.settings.split:
                raise CurateError(f"only the training part is augmented, so run `curate split {store.root}` first")
            train = parts_of(store, contents, 1 if folds else None)["train"]
            if not train:
                raise CurateError(f"{store.root} has no training image to augment")
            _write_sheet(store.root / SHEET, recipe, train)
            summary.table = {"train, fold 1" if folds else "train": _counts(recipe, train)}
            summary.notes = ["val and test stay as they are", f"Before and after, with boxes: {store.root / SHEET}"]
        else:
            (store.root / SHEET).unlink(missing_ok=True)
        changed = store.commit(
            contents, f"augment --recipe {recipe.name} --seed {recipe.seed}" if recipe else "augment --recipe none"
        )
    done = f"Saved recipe {recipe.name} in" if recipe else "Removed the recipe of"
    summary.title = f"{done} {store.root} (revision {contents.revision})" if changed else f"{store.root} is unchanged"
    summary.next_command += ["--fold", "1"] if folds else []
    return summary


def _counts(recipe: Recipe, train: list[Example]) -> dict[str, int | float]:
    copies = sum(recipe.copies(train))
    return {"images": len(train), "copies": copies, "exported": len(train) + copies}


def _write_sheet(path: Path, recipe: Recipe, train: list[Example]) -> None:
    donors, samples = Donors(train), []
    for example in train[:: max(len(train) // _SHEET_IMAGES, 1)][:_SHEET_IMAGES]:
        samples.append(Sample.of(example, 2 * TILE))
        samples += [recipe.draw(example, donors, copy, max_side=2 * TILE) for copy in range(1, _SHEET_COPIES + 1)]
    contact_sheet(samples, 2 * (1 + _SHEET_COPIES)).save(path, quality=90)
