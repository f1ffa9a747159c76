"""The views of a review: which images deserve a look, and why, worst first."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from leafcurate.curation.audit.quality import faults_of
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import EVERY_CORE
from leafcurate.reviewing.conflicts import conflict_sets, statement
from leafcurate.reviewing.states import Queue, reviewable_images
from leafcurate.schemas.records import Image
from leafcurate.schemas.taxonomy import Taxonomy

Finder = Callable[[Store, Contents], Queue]
ALL = "all"

_DOUBTFUL_BELOW = 0.8  # an automatic box of less confidence is exported, but is worth a look
_FAULT_WEIGHTS = {"blank": 3, "inverted": 2}  # these are useless, while a blurred or tiny photo may still teach
# The most nearly finished first.
_WHY_UNFINISHED = {
    "unconfirmed": "was edited, but is not yet tagged confirm",
    "incomplete": "lost a box when it was merged",
    "held_back": "comes from a source that is held back",
    "unlabelled": "has no labels",
}


class View(NamedTuple):
    title: str
    advice: str


VIEWS = {
    "conflicts": View("Label conflicts", "Copies disagree. Tag the right one confirm, or the wrong one exclude."),
    "duplicates": View("Duplicate groups", "Each kept photo, then its copies. Tag one keep if it is no copy."),
    "doubtful": View("Doubtful automatic boxes", "Draw or move the box and tag the photo confirm, or exclude."),
    "unlabelled": View("Unlabelled images", "Draw or mend every box, and then tag the photo confirm."),
    "stages": View("Suggested stages", "Estimates from the share of lesion. Tag a photo accept_stage to take one."),
    "unknown": View("Unknown labels", "Choose another class, or rename them all with curate relabel."),
    "poor": View("Poor photos", "Blank, blurred, tiny or in negative colours. Tag a photo exclude to leave it out."),
    "wrong": View("Likely wrong labels", "Boxes that look like another class. Tag a photo accept_label to take it."),
    "errors": View("Model errors", "The model's misses and confident extras, beside the labels."),
    "excluded": View("Excluded in review", "Remove the exclude tag to bring a photo back."),
}


def _ranked(scored: Iterable[tuple[float, Image, str]]) -> Queue:
    return Queue({image.id: reason for _, image, reason in sorted(scored, key=lambda row: (-row[0], row[1].id))})


def _kept(contents: Contents) -> list[Image]:
    return [image for image in contents.images.values() if image.status == "kept"]


def _conflicts(_: Store, contents: Contents) -> Queue:
    origins = origins_in_force(contents)
    reasons: dict[str, str] = {}
    for number, images in enumerate(conflict_sets(contents), 1):
        reasons |= {image.id: f"{number}: {statement(origins[image.id])}" for image in images}
    return Queue(reasons)


def _duplicates(_: Store, contents: Contents) -> Queue:
    reasons = {}
    with_copies = [images for images in duplicate_sets(contents) if len(images) > 1]
    for number, (original, *copies) in enumerate(with_copies, 1):
        reasons[original.id] = f"kept as {number}"
        reasons |= {copy.id: f"copy of {number}" for copy in copies}
    return Queue(reasons)


def _doubtful(_: Store, contents: Contents) -> Queue:
    rows = []
    for image in _kept(contents):
        confidence = min((item.confidence or 1 for item in image.objects if item.provenance == "auto"), default=1)
        if image.annotation == "unlabelled" and image.image_label:
            cause = (
                "no single leaf stands out" if image.setting == "lab" else "a field photo is not boxed automatically"
            )
            rows.append((1.0, image, f"{image.image_label}, but {cause}"))
        elif confidence < _DOUBTFUL_BELOW:
            rows.append((1 - confidence, image, f"automatic box of confidence {confidence:.2f}"))
    return _ranked(rows)


def _unlabelled(_: Store, contents: Contents) -> Queue:
    urgency = {annotation: -rank for rank, annotation in enumerate(_WHY_UNFINISHED)}
    unfinished = [image for image in _kept(contents) if image.annotation in _WHY_UNFINISHED]
    return _ranked((urgency[image.annotation], image, _WHY_UNFINISHED[image.annotation]) for image in unfinished)


def _stages(_: Store, contents: Contents) -> Queue:
    return _ranked(
        (item.lesion_share or 0, image, f"{item.suggested_stage}? {item.lesion_share or 0:.0%} of the leaf is lesion")
        for image in _kept(contents)
        for item in image.objects
        if item.suggested_stage and not item.stage and image.trainable
    )


def _unknown(_: Store, contents: Contents) -> Queue:
    known = set(Taxonomy(*contents.settings.taxonomies).labels)
    known |= {label for rules in contents.settings.sources.values() for label in rules.renames.values() if label}
    known |= {label for step in contents.settings.relabellings for label in step.renames.values() if label}
    unknown = [
        (image, item.label)
        for image in _kept(contents)
        for item in image.objects
        if item.label not in known and item.provenance != "review"
    ]
    uses = Counter(label for _, label in unknown)  # a rare one is more likely a slip of the pen
    return _ranked((-uses[label], image, f"{label} is not in the taxonomy") for image, label in unknown)


def _poor(store: Store, contents: Contents) -> Queue:
    faults = faults_of(store, _kept(contents), EVERY_CORE, save_cache=True)
    rows = []
    for image_id, found in faults.items():
        severity = sum(_FAULT_WEIGHTS.get(kind, 1) for kind in found)
        rows.append((severity, contents.images[image_id], "; ".join(found.values())))
    return _ranked(rows)


def _excluded(_: Store, contents: Contents) -> Queue:
    return Queue({image.id: image.reason or "" for image in reviewable_images(contents) if not image.in_use})


QUICK: dict[str, Finder] = {
    "conflicts": _conflicts,
    "duplicates": _duplicates,
    "doubtful": _doubtful,
    "unlabelled": _unlabelled,
    "stages": _stages,
    "unknown": _unknown,
    "excluded": _excluded,
}
SLOW: dict[str, Finder] = {"poor": _poor}  # these decode the photos
