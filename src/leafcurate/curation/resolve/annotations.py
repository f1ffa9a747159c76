"""What follows from the origins and matches: each image's status, the annotations in force, and its group.

Everything here is worked out afresh after each change, so the result does not depend on the order of the changes.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from leafcurate.curation.resolve import reviews as reviewed
from leafcurate.curation.resolve.groups import regroup
from leafcurate.curation.store import Contents
from leafcurate.schemas import boxes
from leafcurate.schemas.exclusions import AUGMENTED, UNSELECTED
from leafcurate.schemas.records import Finding, Image, Match, Object, Origin

Matrix = NDArray[np.float64]
_SAME_OBJECT_IOU = 0.7
_WORKED_OUT = ("label_conflict", reviewed.OVERRULED)
_TRUST = {"auto": 1, "model": 1, "source": 3, "review": 4}


def resolve_annotations(contents: Contents) -> list[str]:
    """Bring the images up to date, and return notes for the user."""
    origins = contents.origins_by_image()
    contents.images = {image_id: contents.images[image_id] for image_id in origins}
    contents.findings = [finding for finding in contents.findings if finding.kind not in _WORKED_OUT]
    reviews = {review.image: review for review in contents.reviews}
    for image in contents.images.values():
        if image.readable:
            best = _take_best_origin(image, origins[image.id])
            if image.id in reviews:
                reviewed.put_in_force(contents, image, reviews[image.id], best)
    edited = {review.image for review in contents.reviews if review.objects is not None}
    excluded = {review.image for review in contents.reviews if review.decision == "exclude"}
    copies = _mark_duplicates(contents, origins, edited - excluded)
    for image in contents.images.values():
        if image.status == "kept" and image.id not in edited and (image.id in copies or len(origins[image.id]) > 1):
            _reconcile(contents, image, origins, [c for c in copies.get(image.id, []) if c[0].id not in excluded])
    for image_id in edited & copies.keys():
        others = [copy for copy, _ in copies[image_id] if copy.id in edited - excluded]
        reviewed.compare_copies(contents, contents.images[image_id], others, origins)
    notes = regroup(contents, origins)
    reviewed.exclude(contents)
    return notes


def both_ways(match: Match) -> tuple[tuple[str, str, Matrix], tuple[str, str, Matrix]]:
    """From each image to the other, with the 3×3 move between their unit squares."""
    forward = np.array([*match.transform, 0, 0, 1]).reshape(3, 3)
    return (match.first, match.second, forward), (match.second, match.first, np.linalg.inv(forward))


def _trust(annotated: Origin | Image) -> int:
    """Reviewed, drawn, drawn but incomplete, automatic, none."""
    if annotated.annotation == "boxed":
        return max(_TRUST[item.provenance] for item in annotated.objects)
    return {"empty": _TRUST["source"], "incomplete": 2}.get(annotated.annotation, 0)


def _richness(objects: list[Object]) -> tuple[bool, bool, int]:
    return any(item.stage for item in objects), any(item.polygon for item in objects), len(objects)


def _usable(origins: list[Origin]) -> list[Origin]:
    usable = [origin for origin in origins if not origin.excluded]
    if any(origin.excluded == AUGMENTED for origin in origins) and not any(origin.upstream_id for origin in usable):
        return []  # the same bytes under another name are still an augmented copy
    return usable


def best_origin(origins: list[Origin]) -> Origin:
    in_order = sorted(_usable(origins) or origins, key=lambda origin: origin.place)
    return max(in_order, key=lambda origin: (_trust(origin), _richness(origin.objects)))


def _take_best_origin(image: Image, origins: list[Origin]) -> Origin:
    alone = len(origins) == 1 and not origins[0].excluded  # as nearly every image is
    usable, best = (origins, origins[0]) if alone else (_usable(origins), best_origin(origins))
    image.status, image.duplicate_of = "kept" if usable else "excluded", None
    image.reason = None if usable else next(origin.excluded for origin in origins if origin.excluded)
    image.annotation, image.objects = best.annotation, best.objects
    image.image_label, image.setting = best.image_label, best.setting or "field"
    image.main_origin = best.place if len(origins) > 1 else None
    return best


def _mark_duplicates(
    contents: Contents, origins: dict[str, list[Origin]], edited: set[str]
) -> dict[str, list[tuple[Image, Matrix | None]]]:
    """Each original's copies, with the move from the copy's unit square to the original's where that is known."""
    images = contents.images
    links: dict[str, dict[str, Matrix | None]] = defaultdict(dict)
    fullness, declared = Counter[str](), set()
    for origin in contents.origins:
        if origin.copy_of in images and images[origin.copy_of].in_use and images[origin.image].in_use:
            links[origin.image][origin.copy_of] = links[origin.copy_of][origin.image] = None
            declared.add(origin.image)
    for match in contents.matches:
        if match.kind == "copy" and images[match.first].in_use and images[match.second].in_use:
            for one, other, move in both_ways(match):
                links[one][other] = move
            if match.wider_view:
                fullness[match.second if match.wider_view > 0 else match.first] -= 1
    for restored in (review.image for review in contents.reviews if review.decision == "keep"):
        for other in links.pop(restored, {}):
            del links[other][restored]
    keep_test = bool(contents.settings.split and contents.settings.split.keep_test)

    def merit(image_id: str) -> tuple[Any, ...]:
        image = images[image_id]
        published_test = keep_test and any(origin.split == "test" for origin in origins[image_id])
        area = image.size[0] * image.size[1]
        return (
            published_test,
            image_id in edited,
            _trust(image),
            image_id not in declared,
            fullness[image_id],
            area,
            _richness(image.objects),
            image_id,
        )

    # An image is a duplicate only of an original that it matches itself, so a chain's ends stay apart.
    rank = {image_id: place for place, image_id in enumerate(sorted(links, key=merit, reverse=True))}
    copies: dict[str, list[tuple[Image, Matrix | None]]] = {}
    for image_id in rank:
        original = min((other for other in links[image_id] if other in copies), key=rank.__getitem__, default=None)
        # A layout's declared copy is not compared, so it follows its original to wherever that went.
        followed = (images[other].duplicate_of for other in links[image_id] if image_id in declared)
        if original := original or next(filter(None, followed), None):
            images[image_id].status, images[image_id].duplicate_of = "duplicate", original
            copies[original].append((images[image_id], links[image_id].get(original)))
        else:
            copies[image_id] = []
    return copies


def _reconcile(
    contents: Contents, image: Image, origins: dict[str, list[Origin]], copies: list[tuple[Image, Matrix | None]]
) -> None:
    """Hold the image back if its copies disagree on the class, or else take a copy's annotations if richer."""
    statements = [
        (origin, _moved(origin.objects, version, image, move))
        for version, move in [(image, np.eye(3)), *copies]
        for origin in origins[version.id]
        if origin.excluded in (None, UNSELECTED) and origin.labels
    ]
    statements.sort(
        key=lambda statement: (-len(statement[0].labels), statement[0].image != image.id, statement[0].place)
    )
    for origin, objects in statements[1:]:
        widest, widest_objects = statements[0]
        if not origin.labels <= widest.labels or _name_one_box_differently(objects, widest_objects):
            image.annotation = "conflict"
            cause = f"is {_listed(origin)} here, but {_listed(widest)} in its copy {widest.place}"
            contents.findings.append(
                Finding("label_conflict", origin.source, origin.path, cause, "held back for review")
            )
    for copy, move in copies:
        richer = _trust(copy) >= _trust(image) and _richness(copy.objects) > _richness(image.objects)
        if richer and image.annotation != "conflict" and copy.annotation == "boxed" and _same_view(move):
            image.annotation, image.objects = "boxed", _moved(copy.objects, copy, image, move) or image.objects


def _listed(origin: Origin) -> str:
    return " + ".join(sorted(origin.labels))


def _name_one_box_differently(first: list[Object], second: list[Object]) -> bool:
    if not (first and second):
        return False
    # Only boxes that hold each other's centre can overlap so much, and a dense photo has few such pairs.
    ours, theirs = (np.array([item.box for item in objects]) for objects in (first, second))
    centres = (ours[:, None, :2] + ours[:, None, 2:]) / 2
    for item, around in zip(first, ((theirs[:, :2] < centres) & (centres < theirs[:, 2:])).all(axis=2), strict=True):
        near = (second[index] for index in np.flatnonzero(around))
        named = {other.label for other in near if boxes.iou(item.box, other.box) > _SAME_OBJECT_IOU}
        if named and item.label not in named and item.provenance != "auto":
            return True
    return False


def _same_view(move: Matrix | None) -> bool:
    """Whether the copy is the whole image flipped or turned by quarters, so that its boxes carry over exactly."""
    if move is None:
        return False
    corners = move[:2] @ np.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
    return bool(np.abs(np.abs(corners - 0.5) - 0.5).max() < 0.01)


def _moved(objects: list[Object], copy: Image, image: Image, move: Matrix | None) -> list[Object]:
    if copy is image or move is None:
        return objects if copy is image else []
    matrix = np.diag([*image.size, 1]) @ move @ np.diag([1 / copy.size[0], 1 / copy.size[1], 1])

    def carried(points: Any) -> list[float]:
        return np.clip(np.reshape(points, (-1, 2)) @ matrix[:2, :2].T + matrix[:2, 2], 0, image.size).ravel().tolist()

    moved = []
    for item in objects:
        x1, y1, x2, y2 = item.box
        box = boxes.around(carried([x1, y1, x2, y1, x2, y2, x1, y2]))
        if boxes.area(box):
            moved.append(replace(item, box=box, polygon=item.polygon and [carried(ring) for ring in item.polygon]))
    return moved
