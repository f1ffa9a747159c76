"""What a detector trains on, from a dataset, an export, or any source that `merge` reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from leafcurate.augment.recipe import Recipe, recipe_from_dict
from leafcurate.converters.manifest import MANIFEST
from leafcurate.converters.source import open_source
from leafcurate.curation.dedupe.command import uncompared
from leafcurate.curation.examples.mix import Mix
from leafcurate.curation.examples.splits import (
    Context,
    Splits,
    contexts_of,
    example_of,
    labels_of,
    splits_of,
    with_stage_as_class,
)
from leafcurate.curation.merge.command import FAULTS
from leafcurate.curation.notes import finding_notes, waiting_notes
from leafcurate.curation.opening import open_data, source_folder
from leafcurate.curation.split.source_split import keep_source_split
from leafcurate.curation.store import Contents, Store, is_dataset
from leafcurate.files.shell import command_line
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.records import SPLITS, Image, Split

# Someone who validates so few images on themselves wants to see that the model can learn, not to publish a score.
FIT_CHECK_IMAGES = 128


class TrainingData(Struct, kw_only=True):
    splits: Splits  # photos alone: augmented copies are drawn from the recipe, also for an export
    contexts: dict[str, Context]  # of every image, in a split or not
    deduplicated: bool  # so the groups hold all copies
    recipe: Recipe | None = None
    mix: Mix = {}
    tile: int | None = None
    fit_check: bool = False  # val is train itself
    stage_classes: bool = False
    revision: int | None = None
    notes: list[str] = []

    @property
    def classes(self) -> list[str]:
        return labels_of(self.splits)

    def ids_in(self, split: Split) -> list[str]:
        return [image_id for example in self.splits[split] for image_id in self.contexts[example.id].ids]


class _ExportSettings(Struct):
    """What an export's manifest says about how to train on it."""

    recipe: dict[str, Any] | None = None
    mix: Mix = {}
    tile: int | None = None
    stage_classes: bool = False


@contextmanager
def open_training_data(
    data: Path, fold: int | None, scratch: Path | None, revision: int | None = None
) -> Iterator[TrainingData]:
    with open_data(data, scratch, revision) as (store, contents):
        if is_dataset(data) and not contents.settings.split:
            raise CurateError(f"{data} has no split: run `{command_line('curate', 'split', data)}` first")
        training = (
            _from_dataset(store, contents, fold) if is_dataset(data) else _from_source(data, store, contents, fold)
        )
        for split in ("train", "val"):
            if not any(example.objects for example in training.splits[split]):
                raise CurateError(f"{data} has no boxed image in {split}; training needs some in both train and val")
        yield training


@contextmanager
def open_scoring_data(data: Path, fold: int | None) -> Iterator[TrainingData]:
    """As for training, but data with no split of its own is all for testing."""
    with open_data(data) as (store, contents):
        plan = contents.settings.split
        if is_dataset(data) and plan:
            yield _from_dataset(store, contents, fold if plan.folds else None)  # a fold's model may meet other data
        elif not is_dataset(data) and any(origin.split in ("val", "test") for origin in contents.origins):
            yield _from_source(data, store, contents, None)
        else:
            yield _with_splits(contents, {"train": [], "val": [], "test": splits_of(store, contents, None)["train"]})


def _with_splits(contents: Contents, splits: Splits) -> TrainingData:
    return TrainingData(splits=splits, contexts=contexts_of(contents), deduplicated=not uncompared(contents))


def _from_dataset(store: Store, contents: Contents, fold: int | None) -> TrainingData:
    training, recipe = _with_splits(contents, splits_of(store, contents, fold)), contents.settings.recipe
    training.recipe = recipe_from_dict(recipe) if recipe else None
    training.revision = contents.revision
    return training


def _from_source(data: Path, store: Store, contents: Contents, fold: int | None) -> TrainingData:
    if fold is not None:
        raise UsageError("--fold is for a dataset; an export holds one fold already")
    settings = _export_settings(data, store, contents)
    if settings.stage_classes:
        for image in contents.images.values():
            image.objects = list(map(with_stage_as_class, image.objects))
    training = _in_published_splits(store, contents)
    training.recipe = recipe_from_dict(settings.recipe) if settings.recipe else None
    training.mix, training.tile, training.stage_classes = settings.mix, settings.tile, settings.stage_classes
    return training


def _export_settings(data: Path, store: Store, contents: Contents) -> _ExportSettings:
    """The defaults, unless the source is one export: as its folder, inside another, or in an archive."""
    folder = source_folder(data)
    if (folder / MANIFEST).is_file():
        return read_json(folder / MANIFEST, _ExportSettings)
    if not any(origin.upstream_id for origin in contents.origins):
        return _ExportSettings()
    with open_source(folder, store.root) as source:
        manifests = list(source.root.rglob(MANIFEST))
        return read_json(manifests[0], _ExportSettings) if len(manifests) == 1 else _ExportSettings()


def _in_published_splits(store: Store, contents: Contents) -> TrainingData:
    faults = [finding for finding in contents.findings if finding.kind in FAULTS]
    notes = waiting_notes(list(contents.images.values())) + finding_notes(faults)
    origins, root = contents.origins_by_image(), store.root.resolve()
    usable = [image for _, image in sorted(contents.images.items()) if _is_usable(contents, image)]
    published: dict[str, set[Split]] = {image.id: {o.split or "train" for o in origins[image.id]} for image in usable}
    fit_check = len(usable) <= FIT_CHECK_IMAGES and _validates_on_train(contents, published)
    splits: Splits = {split: [] for split in SPLITS}
    if fit_check:
        notes.append("val is the training set, so these scores show only that the model can learn")
        train = [example_of(root, image, origins[image.id]) for image in usable if "train" in published[image.id]]
        splits["train"] = splits["val"] = train
    else:
        notes += keep_source_split(contents, usable, published)
        for image in usable:
            if image.split:
                splits[image.split].append(example_of(root, image, origins[image.id]))
    training = _with_splits(contents, splits)
    training.fit_check, training.notes = fit_check, notes
    return training


def _is_usable(contents: Contents, image: Image) -> bool:
    original = contents.images[image.duplicate_of or image.id]
    return image.in_use and image.fully_labelled and original.annotation != "conflict"


def _validates_on_train(contents: Contents, published: dict[str, set[Split]]) -> bool:
    if any(finding.kind == "val_is_train" for finding in contents.findings):
        return True
    train, val = (
        {contents.images[i].group for i, splits in published.items() if split in splits} for split in SPLITS[:2]
    )
    return bool(train) and train == val
