"""The views of a review: which images deserve a look, and why, worst first."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from leafcurate.curation.audit.quality import faults_of
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.resolve.proposals import review_order
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import EVERY_CORE
from leafcurate.reviewing.conflicts import conflict_sides
from leafcurate.reviewing.states import Queue, reviewable_images
from leafcurate.schemas.records import Image
from leafcurate.schemas.taxonomy import Taxonomy

Finder = Callable[[Store, Contents], Queue]
ALL = "all"

_DOUBTFUL_BELOW = 0.8  # an automatic box of less confidence is exported, but is worth a look
_FAULT_WEIGHTS = {"blank": 3, "inverted": 2}  # these are useless, while a blurred or tiny photo may still teach
# The most nearly finished first.
_WHY_UNFINISHED = {
    "unconfirmed": "was edited, but is not yet confirmed",
    "incomplete": "lost a box when it was merged",
    "held_back": "comes from a source that is held back",
    "unlabelled": "has no labels",
}


class View(NamedTuple):
    title: str
    advice: str


VIEWS = {
    "conflicts": View("Label conflicts", "Copies disagree. Say which is right."),
    "duplicates": View("Duplicate groups", "Each kept photo, then its copies. Say if one is not a copy."),
    "proposed": View("Proposed boxes", "Model-labelled. Mend the boxes, draw any that are missing, and confirm."),
    "doubtful": View("Doubtful automatic boxes", "Draw or move the box and confirm the photo, or exclude it."),
    "unlabelled": View("Unlabelled images", "Draw or mend every box, and then confirm the photo."),
    "stages": View("Suggested stages", "Estimates from the share of lesion. Accept those that are right."),
    "unknown": View("Unknown labels", "Choose another class, or rename them all with curate relabel."),
    "poor": View("Poor photos", "Blank, blurred, tiny or in negative colours. Exclude those of no use."),
    "wrong": View("Likely wrong labels", "Boxes that look like another class, which is shown in orange."),
    "errors": View("Model errors", "The model's misses and confident extras, beside the labels."),
    "excluded": View("Excluded in review", "Press Exclude again to bring a photo back."),
}


def _ranked(scored: Iterable[tuple[float, Image, str]]) -> Queue:
    return Queue({image.id: reason for _, image, reason in sorted(scored, key=lambda row: (-row[0], row[1].id))})


def _kept(contents: Contents) -> list[Image]:
    return [image for image in contents.images.values() if image.status == "kept"]


def _conflicts(_: Store, contents: Contents) -> Queue:
    reasons = {}
    for number, sides in enumerate(conflict_sides(contents), 1):
        for side in sides:
            statements = {other.statement for other in sides if other.image == side.image}
            reasons[side.image] = f"{number}: {' or '.join(sorted(statements))}"
    return Queue(reasons)


def _duplicates(_: Store, contents: Contents) -> Queue:
    reasons = {}
    with_copies = [images for images in duplicate_sets(contents) if len(images) > 1]
    for number, (original, *copies) in enumerate(with_copies, 1):
        reasons[original.id] = f"kept as {number}"
        reasons |= {copy.id: f"copy of {number}" for copy in copies}
    return Queue(reasons)


def _proposed(_: Store, contents: Contents) -> Queue:
    return Queue(review_order(contents))


def _doubtful(_: Store, contents: Contents) -> Queue:
    rows, proposed = [], review_order(contents)
    for image in _kept(contents):
        if image.id in proposed:
            continue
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
    "proposed": _proposed,
    "doubtful": _doubtful,
    "unlabelled": _unlabelled,
    "stages": _stages,
    "unknown": _unknown,
    "excluded": _excluded,
}
SLOW: dict[str, Finder] = {"poor": _poor}  # these decode the photos
