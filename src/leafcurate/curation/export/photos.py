"""Which of a dataset's photos a format can hold, and in which split."""

from collections import Counter

from msgspec.structs import replace

from leafcurate.converters.manifest import Manifest
from leafcurate.curation.examples.splits import Example, check_split, example_of, split_of, with_stage_as_class
from leafcurate.curation.export.layouts import PARQUET
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.store import Contents, Store
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.records import Image, Split

_WITH_PHOTO_CLASSES = ("folders", PARQUET)


def choose_photos(
    store: Store, contents: Contents, manifest: Manifest
) -> tuple[dict[str, Example], dict[str, Split], list[str]]:
    """The photos and their splits, both by id, and notes on those that the format has no place for."""
    check_split(store, contents, manifest.fold)
    origins, root = origins_in_force(contents), store.root.resolve()
    photos, splits, unfit = {}, {}, Counter[str]()
    for _, image in sorted(contents.images.items()):
        if not (image.trainable or _is_wanted_for_its_class(image, manifest)):
            continue
        reason = _why_unfit(image, manifest)
        if reason:
            unfit[reason] += 1
        else:
            checked = image if image.fully_labelled else replace(image, objects=[])  # proposed boxes stay behind
            photos[image.id] = example_of(root, checked, origins[image.id])
            splits[image.id] = split_of(image, manifest.fold)
    notes = [f"{count} photos left out: {reason}" for reason, count in unfit.items()]
    if not photos:
        why = "; ".join(notes) or "none is boxed or confirmed empty, and `curate list --findings` may say why"
        raise CurateError(f"{store.root} has no image to export as {manifest.format}: {why}")
    return photos, splits, notes


def _is_wanted_for_its_class(image: Image, manifest: Manifest) -> bool:
    """A photo with a class but no boxes is all that a classifier needs. A tile of it may not show that class."""
    class_only = image.status == "kept" and image.annotation in ("unlabelled", "proposed") and bool(image.image_label)
    return class_only and manifest.format in _WITH_PHOTO_CLASSES and not manifest.tile


def _why_unfit(image: Image, manifest: Manifest) -> str | None:
    if manifest.format in ("folders", "crops") and image.annotation == "empty":
        return "they are confirmed empty, and have no class"
    objects = map(with_stage_as_class, image.objects) if manifest.stage_classes else image.objects
    if manifest.format == "folders" and len({item.label for item in objects}) > 1:
        return "they show several classes, which `--format crops` takes apart"
    return None
