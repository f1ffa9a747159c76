"""What `exclude` and `relabel` mean for the origins. The stored origins stay as their sources gave them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from leafcurate.curation.resolve.lesions import LESION_SUFFIX
from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import WRONG_FILE
from leafcurate.schemas.records import Image, Object, Origin
from leafcurate.schemas.settings import Relabelling

DROPPED = "its classes were dropped by relabel"

Renames = Mapping[str, str | None]


def origins_in_force(contents: Contents) -> dict[str, list[Origin]]:
    """Each image's origins under the dataset's present labels, and marked as excluded where their file or source is."""
    reasons = {(row.source, row.image): row.reason for row in contents.exclusions if row.source}
    relabellings = contents.settings.relabellings
    wrong_files = {(review.image, place) for review in contents.reviews for place in review.wrong_files}
    if not (reasons or relabellings or wrong_files):
        return contents.origins_by_image()
    renames_of = cache(lambda source: renames_in_force(relabellings, source))
    origins: dict[str, list[Origin]] = defaultdict(list)
    for stored in contents.origins:
        origin = stored
        for renames in renames_of(stored.source):
            origin = _relabelled_origin(origin, renames)
        reason = reasons.get((origin.source, None)) or reasons.get((origin.source, origin.image))
        if wrong_files and (origin.image, origin.place) in wrong_files:
            reason = reason or WRONG_FILE
        if reason and not stored.excluded:
            origin = replace(origin, excluded=reason)
        origins[origin.image].append(origin)
    return origins


def main_origin(image: Image, origins: Sequence[Origin]) -> Origin:
    """The file that stands for the image, where one source or one name has to be given."""
    if image.main_origin is None:
        return origins[0]
    return next((origin for origin in origins if origin.place == image.main_origin), origins[0])


def renames_in_force(relabellings: Sequence[Relabelling], source: str) -> list[Renames]:
    """What each relabelling makes of a source's labels, oldest first."""
    # A source that came later may already use the new names, as an export does: a swap must not be made twice.
    new_names: set[str | None] = set()
    steps: list[Renames] = []
    for step in reversed(relabellings):
        renames = step.renames | step.renames_by_source.get(source, {})
        if source not in step.sources:
            new_names.update(step.renames.values())
            renames = {old: new for old, new in renames.items() if old not in new_names}
        steps.insert(0, renames)
    return steps


def relabelled(objects: list[Object], renames: Renames) -> list[Object]:
    """The objects under their new labels, without those of dropped classes."""
    result = []
    for item in objects:
        label = renames.get(_name_in(renames, item), item.label)
        if label == item.label:
            result.append(item)
        elif label and label.endswith("/healthy"):
            result.append(replace(item, label=label, stage=None, suggested_stage=None))
        elif label:
            result.append(replace(item, label=label))
    if len(result) > 1:  # two merged classes may have named one box
        return list({(item.label, item.box): item for item in result}.values())
    return result


def _name_in(renames: Renames, item: Object) -> str:
    """Lesions that were given a class of their own are relabelled by that name."""
    if item.lesion and item.label + LESION_SUFFIX in renames:
        return item.label + LESION_SUFFIX
    return item.label


def _relabelled_origin(origin: Origin, renames: Renames) -> Origin:
    if origin.image_label not in renames and not any(_name_in(renames, item) in renames for item in origin.objects):
        return origin
    objects = relabelled(origin.objects, renames)
    image_label = origin.image_label and renames.get(origin.image_label, origin.image_label)
    if not (objects or image_label):
        return replace(origin, excluded=origin.excluded or DROPPED)  # with no box left, it would pass for empty
    return replace(origin, objects=objects, image_label=image_label)
