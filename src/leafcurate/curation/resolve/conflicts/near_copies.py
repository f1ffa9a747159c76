"""Photos that are nearly the same, such as copies with different watermarks, and yet name a leaf as two diseases.

Both are kept, as they may be two exposures. So a leaf that was healthy and is now diseased, or at another stage, is no
conflict here, and no box moves from one to the other.
"""

from collections.abc import Collection

from leafcurate.curation.resolve.conflicts.copies import HELD_FOR_REVIEW, LABEL_CONFLICT, SAME_OBJECT_IOU
from leafcurate.curation.resolve.duplicates import Copy, both_ways, moved_objects, same_time
from leafcurate.curation.resolve.edits import main_origin
from leafcurate.curation.store import Contents
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Finding, Image, Match, Origin

_NEARLY_THE_SAME = 0.85  # a match's score; below it, the two may show other leaves of one plant


def hold_back_near_copies(
    contents: Contents, origins: dict[str, list[Origin]], witnesses: Collection[str], reviewed: Collection[str]
) -> list[Finding]:
    """Each of the two waits until it is reviewed. Only the labels of `witnesses` count."""
    images, findings = contents.images, []
    for match in contents.matches:
        if match.kind == "tile" or match.score < _NEARLY_THE_SAME:
            continue
        if match.first not in witnesses or match.second not in witnesses:
            continue
        first, second = images[match.first], images[match.second]
        originals = [images[image.duplicate_of or image.id] for image in (first, second)]
        if originals[0] is originals[1] or not same_time(first.captured, second.captured):
            continue
        labels = _contradiction(first, second, match)
        if labels is None:
            continue
        files = [main_origin(image, origins[image.id]) for image in (first, second)]
        for own, other in ((0, 1), (1, 0)):
            original = originals[own]
            if original.status == "kept" and original.id not in reviewed and original.annotation != "conflict":
                original.annotation = "conflict"
                cause = f"is {labels[own]} here, but {labels[other]} in the nearly identical {files[other].place}"
                findings.append(Finding(LABEL_CONFLICT, files[own].source, files[own].path, cause, HELD_FOR_REVIEW))
    return findings


def _contradiction(first: Image, second: Image, match: Match) -> tuple[str, str] | None:
    """Two labels that the images give one leaf, and that cannot both be right."""
    if "held_back" in (first.annotation, second.annotation) or first.labels == second.labels:
        return None
    if first.image_label or second.image_label:
        if first.labels & second.labels:
            return None
        pairs = [(ours, theirs) for ours in sorted(first.labels) for theirs in sorted(second.labels)]
    else:
        moved = moved_objects(first.objects, Copy(first, both_ways(match)[0][2]), second)
        same_leaves = boxes.match_boxes(
            [item.box for item in moved],
            [item.box for item in second.objects],
            SAME_OBJECT_IOU,
            prefer=lambda our, their: moved[our].label == second.objects[their].label,
        )
        pairs = [(moved[our].label, second.objects[their].label) for their, our in same_leaves.items()]
    return next((pair for pair in pairs if not _could_both_be_right(*pair)), None)


def _could_both_be_right(first: str, second: str) -> bool:
    (crop, _, condition), (other_crop, _, other_condition) = first.partition("/"), second.partition("/")
    return crop == other_crop and (condition == other_condition or "healthy" in (condition, other_condition))
