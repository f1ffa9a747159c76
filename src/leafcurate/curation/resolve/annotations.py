"""What follows from the origins, matches, edits and reviews: each image's status, annotations in force, and group.

Everything here is worked out afresh after each change, so the result does not depend on the order of the changes.
"""

from collections import Counter
from collections.abc import Collection

from leafcurate.curation.resolve import proposals, reviews
from leafcurate.curation.resolve.conflicts.copies import BOX_CONFLICT, LABEL_CONFLICT, Reconciler
from leafcurate.curation.resolve.conflicts.near_copies import hold_back_near_copies
from leafcurate.curation.resolve.duplicates import Copy, mark_duplicates
from leafcurate.curation.resolve.edits import DROPPED, main_origin, origins_in_force
from leafcurate.curation.resolve.groups import regroup
from leafcurate.curation.resolve.lesions import separate_lesions
from leafcurate.curation.resolve.mosaics import count_excluded_mosaics
from leafcurate.curation.resolve.precedence import best_origin, usable_origins
from leafcurate.curation.resolve.published import fixed_test_images
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Origin

_WORKED_OUT = (LABEL_CONFLICT, BOX_CONFLICT, reviews.OVERRULED)


def resolve_annotations(contents: Contents) -> list[str]:
    """Bring the images up to date, and return notes for the user."""
    origins, excluded_mosaics = origins_in_force(contents), count_excluded_mosaics(contents)
    contents.images = {image_id: contents.images[image_id] for image_id in origins}
    contents.findings = [finding for finding in contents.findings if finding.kind not in _WORKED_OUT]
    for image in contents.images.values():
        if image.readable:
            _take_best_origin(image, origins[image.id])
    _apply_reviews(contents, origins)
    fixed = fixed_test_images(contents)
    copies = _resolve_copies(contents, origins, fixed)
    _credit_first_sources(contents, origins)
    notes = regroup(contents, origins, fixed)
    proposals.put_in_force(contents, copies)
    notes += proposals.hold_back_leaks(contents) + separate_lesions(contents)
    more_mosaics = count_excluded_mosaics(contents) - excluded_mosaics
    if more_mosaics > 0:
        notes.append(f"{more_mosaics} mosaics are excluded, as the photos that they show cannot all share a split")
    return notes


def after_placing(contents: Contents) -> list[str]:
    """Call once images have been given splits: whether boxes from `label` may train depends on them."""
    depends_on_splits = any(map(proposals.has_proposed_boxes, contents.images.values()))
    return resolve_annotations(contents) if depends_on_splits else []


def _resolve_copies(
    contents: Contents, origins: dict[str, list[Origin]], fixed: Collection[str]
) -> dict[str, list[Copy]]:
    """Mark the duplicates, exclude photos with their copies, and reconcile what the remaining copies say."""
    images = contents.images
    rejected = {review.image for review in contents.reviews if review.decision == "exclude"}
    edited = {review.image for review in contents.reviews if review.objects is not None} - rejected
    reviewed = edited - {review.image for review in contents.reviews if review.unconfirmed}
    # A fixed test image stays in use before a reviewed one, and that before any other.
    copies = mark_duplicates(contents, Counter(dict.fromkeys(fixed, 2)) + Counter(edited))
    # A photo that `exclude` took out, perhaps for its very label, still casts doubt on its near copies.
    matched = {image_id for match in contents.matches for image_id in (match.first, match.second)} - rejected
    witnesses = {image_id for image_id in matched if image_id in images and images[image_id].in_use}
    _exclude_photos(contents, copies, rejected)
    reconciler = Reconciler(origins)
    for image in images.values():
        if image.status != "kept" or (image.id not in copies and len(origins[image.id]) == 1):
            continue
        own_copies = [copy for copy in copies.get(image.id, []) if copy.image.in_use]
        if image.id in reviewed:
            contents.findings += reviews.compare_copies(image, [copy.image for copy in own_copies], reviewed, origins)
        else:
            contents.findings += reconciler.reconcile(image, own_copies)
    contents.findings += hold_back_near_copies(contents, origins, witnesses, reviewed)
    return copies


def _take_best_origin(image: Image, origins: list[Origin]) -> None:
    if len(origins) == 1:  # as nearly every image has
        best = origins[0]
        image.reason, image.main_origin, image.setting = best.excluded, None, best.setting or "field"
    else:
        best = best_origin(origins)
        reasons = [origin.excluded for origin in (best, *origins) if origin.excluded]
        image.reason, image.main_origin = None if usable_origins(origins) else reasons[0], best.place
        image.setting = best.setting or next((origin.setting for origin in origins if origin.setting), "field")
    image.status, image.duplicate_of = "excluded" if image.reason else "kept", None
    image.annotation, image.objects, image.image_label = best.annotation, best.objects, best.image_label
    image.boxes_from = None


def _credit_first_sources(contents: Contents, origins: dict[str, list[Origin]]) -> None:
    """Of identical files with identical annotations, the one that came first is the kept one."""
    arrival = {source: number for number, source in enumerate(contents.settings.sources)}
    for image in contents.images.values():
        if image.main_origin:
            best = main_origin(image, origins[image.id])
            said = best.annotation, best.objects, best.image_label, best.excluded
            same = [o for o in origins[image.id] if (o.annotation, o.objects, o.image_label, o.excluded) == said]
            image.main_origin = min(same, key=lambda origin: (arrival.get(origin.source, 0), origin.place)).place


def _apply_reviews(contents: Contents, origins: dict[str, list[Origin]]) -> None:
    edits = [review for review in contents.reviews if review.objects is not None and review.image in contents.images]
    for review in edits:
        image = contents.images[review.image]
        if image.readable:
            contents.findings += reviews.put_in_force(image, review, best_origin(origins[image.id]))
        if image.reason == DROPPED and image.objects:  # the review gave it a class that is still wanted
            image.status, image.reason = "kept", None


def _exclude_photos(contents: Contents, copies: dict[str, list[Copy]], rejected: set[str]) -> None:
    """An excluded photo takes its copies along. One that `exclude` took stays out when a better copy of it arrives."""
    reasons = {row.image: row.reason for row in contents.exclusions if row.image and not row.source}
    for original, own_copies in copies.items() if reasons else ():
        for copy in own_copies:
            if copy.image.id in reasons and copy.same_view:
                reasons.setdefault(original, reasons[copy.image.id])
    reasons |= dict.fromkeys(rejected, reviews.EXCLUDED)
    for image in contents.images.values() if reasons else ():
        if image.in_use and image.id in reasons:
            image.exclude(reasons[image.id])
        elif image.duplicate_of in reasons:
            image.exclude(f"a copy of an image {reasons[image.duplicate_of]}")
