"""The views of a review: which images deserve a look, and why, worst first."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from leafcurate.curation.audit.quality import faults_of
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import EVERY_CORE
from leafcurate.reviewing.sheets import Queue, shown_images
from leafcurate.schemas.records import Image
from leafcurate.schemas.taxonomy import Taxonomy

Finder = Callable[[Store, Contents], Queue]
_DOUBTFUL_BELOW = 0.8
ALL = "all"


class View(NamedTuple):
    title: str
    advice: str


VIEWS = {
    "conflicts": View("Label conflicts", "Copies disagree on the class. Correct the right one, or tag it confirm."),
    "duplicates": View("Duplicate groups", "Each kept photo, then its copies. Tag one keep if it is no copy."),
    "doubtful": View("Doubtful automatic boxes", "Draw or move the box, or tag the photo confirm or exclude."),
    "unlabelled": View("Unlabelled images", "Draw every box, or tag the photo confirm if nothing is missing."),
    "stages": View("Suggested stages", "Estimates from the share of lesion. Tag a photo accept_stage to take one."),
    "unknown": View("Unknown labels", "Choose another class, or rename them all with curate merge --map."),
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
    origins, reasons = contents.origins_by_image(), {}
    for number, family in enumerate((f for f in duplicate_sets(contents) if f[0].annotation == "conflict"), 1):
        for image in family:
            stated = " or ".join(sorted({" + ".join(sorted(o.labels)) for o in origins[image.id] if o.labels}))
            reasons[image.id] = f"{number}: {stated or 'no label'}"
    return Queue(reasons)


def _duplicates(_: Store, contents: Contents) -> Queue:
    numbered = enumerate((family for family in duplicate_sets(contents) if len(family) > 1), 1)
    return Queue({i.id: f"copy of {n}" if i.duplicate_of else f"kept as {n}" for n, family in numbered for i in family})


def _class_only(contents: Contents) -> dict[str, str]:
    return {origin.image: origin.image_label for origin in contents.origins if origin.image_label}


def _doubtful(_: Store, contents: Contents) -> Queue:
    classes, rows = _class_only(contents), []
    for image in _kept(contents):
        sureness = min((o.confidence or 1 for o in image.objects if o.provenance == "auto"), default=1)
        if image.annotation == "unlabelled" and image.id in classes:
            rows.append((1.0, image, f"{classes[image.id]}, but no single leaf stands out"))
        elif sureness < _DOUBTFUL_BELOW:
            rows.append((1 - sureness, image, f"automatic box of confidence {sureness:.2f}"))
    return _ranked(rows)


def _unlabelled(_: Store, contents: Contents) -> Queue:
    reasons = {"incomplete": (1, "lost a box when it was merged"), "unlabelled": (0, "has no labels")}
    return _ranked(
        (reasons[i.annotation][0], i, reasons[i.annotation][1]) for i in _kept(contents) if i.annotation in reasons
    )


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
    unknown = [
        (i, o.label) for i in _kept(contents) for o in i.objects if o.label not in known and o.provenance != "review"
    ]
    uses = Counter(label for _, label in unknown)  # a rare one is more likely a slip of the pen
    return _ranked((-uses[label], image, f"{label} is not in the taxonomy") for image, label in unknown)


def _poor(store: Store, contents: Contents) -> Queue:
    faults = faults_of(store, _kept(contents), EVERY_CORE, save_cache=True)
    return _ranked(
        (
            len(found) + 2 * ("blank" in found) + ("inverted" in found),
            contents.images[image_id],
            "; ".join(found.values()),
        )
        for image_id, found in faults.items()
    )


def _excluded(_: Store, contents: Contents) -> Queue:
    return Queue({image.id: image.reason or "" for image in shown_images(contents) if not image.in_use})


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
