"""What a detector trains on, from a dataset, an export, or any source that `merge` reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.augment.recipe import Recipe, recipe_from_dict
from leafcurate.converters.manifest import MANIFEST, Manifest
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
from leafcurate.curation.resolve.groups import by_group
from leafcurate.curation.split.command import assign, assign_splits
from leafcurate.curation.store import Contents, Store, is_dataset
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.exclusions import AUGMENTED
from leafcurate.schemas.records import SPLITS, Image, Split
from leafcurate.schemas.settings import SplitPlan

# Someone who validates so few images on themselves wants to see that the model can learn, not to publish a score.
FIT_CHECK_IMAGES = 128


class TrainingData(Struct, kw_only=True):
    splits: Splits
    classes: list[str]
    contexts: dict[str, Context] = {}  # of every image, in a part or not
    recipe: Recipe | None = None
    augmented: bool = False  # train already holds a recipe's copies
    fit_check: bool = False  # val is train itself
    stage_classes: bool = False
    revision: int | None = None
    notes: list[str] = []


@contextmanager
def open_training_data(
    data: Path, fold: int | None, scratch: Path | None, revision: int | None = None
) -> Iterator[TrainingData]:
    with open_data(data, scratch, revision) as (store, contents):
        if is_dataset(data) and not contents.settings.split:
            raise CurateError(f"{data} has no split: run `curate split {data}` first")
        training = _parted(data, store, contents, fold)
        for split in ("train", "val"):
            if not any(example.objects for example in training.splits[split]):
                raise CurateError(f"{data} has no boxed image in {split}; training needs some in both train and val")
        yield training


@contextmanager
def open_scoring_data(data: Path, fold: int | None) -> Iterator[TrainingData]:
    """As for training, but data with no split of its own is all for testing."""
    with open_data(data) as (store, contents):
        plan = contents.settings.split
        fold = fold if plan and plan.folds else None  # a model of one fold may be scored on any other data
        if plan or (not is_dataset(data) and any(o.split in SPLITS[1:] for o in contents.origins)):
            yield _parted(data, store, contents, fold)
        else:
            parts: Splits = {"train": [], "val": [], "test": splits_of(store, contents, fold)["train"]}
            yield TrainingData(splits=parts, classes=labels_of(parts), contexts=contexts_of(contents))


def _parted(data: Path, store: Store, contents: Contents, fold: int | None) -> TrainingData:
    if is_dataset(data):
        parts, saved = splits_of(store, contents, fold), contents.settings.recipe
        recipe = recipe_from_dict(saved) if saved else None
        training = TrainingData(splits=parts, classes=labels_of(parts), recipe=recipe, revision=contents.revision)
        return replace(training, contexts=contexts_of(contents))
    if fold is not None:
        raise UsageError("--fold is for a dataset; an export holds one fold already")
    manifest = source_folder(data) / MANIFEST
    if stage_classes := manifest.is_file() and read_json(manifest, Manifest).stage_classes:
        for image in contents.images.values():
            image.objects = list(map(with_stage_as_class, image.objects))
    return replace(_from_source(store, contents), contexts=contexts_of(contents), stage_classes=stage_classes)


def _from_source(store: Store, contents: Contents) -> TrainingData:
    notes = waiting_notes(list(contents.images.values())) + finding_notes(
        [f for f in contents.findings if f.kind in FAULTS]
    )
    origins, root = contents.origins_by_image(), store.root.resolve()
    usable = [image for _, image in sorted(contents.images.items()) if _is_usable(contents, image)]
    published: dict[str, set[Split]] = {image.id: {o.split or "train" for o in origins[image.id]} for image in usable}
    fit_check = len(usable) <= FIT_CHECK_IMAGES and _validates_on_train(contents, published)
    parts: Splits = {split: [] for split in SPLITS}
    if fit_check:
        notes.append("val is the training set, so these scores show only that the model can learn")
        parts["train"] = parts["val"] = [
            example_of(root, i, origins[i.id]) for i in usable if "train" in published[i.id]
        ]
        return TrainingData(splits=parts, classes=labels_of(parts), fit_check=True, notes=notes)
    notes += _place(contents, usable, published)
    for image in usable:
        if image.split:
            parts[image.split].append(example_of(root, image, origins[image.id]))
    in_train = {origin.upstream_id for example in parts["train"] for origin in origins[example.id]}
    copies = [
        example_of(root, image, origins[image.id])
        for image in contents.images.values()
        if image.reason == AUGMENTED and image.fully_labelled and in_train.issuperset(origins[image.id][0].parents)
    ]
    parts["train"] += copies
    return TrainingData(splits=parts, classes=labels_of(parts), augmented=bool(copies), notes=notes)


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


def _place(contents: Contents, usable: list[Image], published: dict[str, set[Split]]) -> list[str]:
    """Keep the published parts, less what leaks. Make the parts that the source lacks."""
    if all(splits == {"train"} for splits in published.values()) or not any("train" in s for s in published.values()):
        for image in usable:
            image.split = None
        assign(contents, SplitPlan())
        for image in usable:
            image.split = image.split if image.status == "kept" else None
        return ["The source has no split, so it was split 7:2:1 by groups, without its duplicates"]
    groups = list(by_group(usable).values())
    leaks = 0
    for members in groups:
        held_out = max((split for image in members for split in published[image.id]), key=SPLITS.index)
        for image in members:
            image.split = held_out if held_out in published[image.id] else None
            leaks += len(published[image.id] - {held_out})
    notes = [f"{leaks} images left out: they show the same photo or subject as a held-out image"] if leaks else []
    train = [members for members in groups if members[0].split == "train"]
    val_is_missing = not any(image.split == "val" for image in usable)
    if not train and not val_is_missing and all(image.split != "test" for image in usable):
        return _place(contents, usable, {image_id: {"train"} for image_id in published})
    if val_is_missing:
        for image in (image for members in train for image in members):
            image.split = None
        assign_splits(contents, train, (7, 2, 0), seed=0)
        notes.append("The source has no val part of its own, so two ninths of train validate")
    return notes
