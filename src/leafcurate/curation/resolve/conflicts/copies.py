"""Where the copies of one photo disagree it waits for review. Otherwise the best of their annotations is in force."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leafcurate.curation.resolve.duplicates import ALIGNMENT_ERROR, Copy, moved_objects, view_of
from leafcurate.curation.resolve.edits import DROPPED
from leafcurate.curation.resolve.precedence import DRAWN, not_superseded, precedence, richness, trust
from leafcurate.schemas import boxes
from leafcurate.schemas.exclusions import UNSELECTED
from leafcurate.schemas.records import Finding, Image, Object, Origin

LABEL_CONFLICT = "label_conflict"
BOX_CONFLICT = "box_conflict"
HELD_FOR_REVIEW = "held back for review"

SAME_OBJECT_IOU = 0.7  # two people's boxes of one leaf overlap more than this, and those of two leaves less
_SHOWN_SHARE = 0.5  # a crop that shows less of an object than this may fairly call itself empty
_IDENTITY = np.eye(3)


class _Statement(NamedTuple):
    """What one file says of the photo."""

    origin: Origin
    copy: Copy
    objects: list[Object]  # in the kept image's pixels
    same_view: bool


class Reconciler:
    def __init__(self, origins: dict[str, list[Origin]]) -> None:
        self._origins = origins

    def reconcile(self, image: Image, copies: list[Copy]) -> list[Finding]:
        """Put the best annotations of the image and its copies in force, or hold it back and say why."""
        statements = self._statements(image, copies)
        disagreements = [*_different_labels(statements), *_different_emptiness(statements, image)]
        whole = [statement for statement in statements if statement.same_view and not statement.origin.excluded]
        findings = []
        if whole:
            best = max(whole, key=lambda statement: (precedence(statement.origin), statement.copy.image is image))
            # A review must find its unfinished edits, and the image's own side of a conflict.
            if image.annotation != "unconfirmed" and not disagreements:
                _put_in_force(image, best)
            for loser in _overruled_corrections(statements, best):
                cause = f"has other boxes than its copy {best.origin.place}, which was merged earlier"
                if loser.corrected or self._repeats(loser.source, best.origin.source):
                    disagreements.append((loser, cause))
                else:
                    action = "the earlier, richer set is in force"
                    findings.append(Finding(BOX_CONFLICT, loser.source, loser.path, cause, action))
        if not disagreements:
            return findings
        image.annotation = "conflict"
        causes = {origin.place: cause for origin, cause in reversed(disagreements)}
        return [Finding(LABEL_CONFLICT, at.source, at.path, cause, HELD_FOR_REVIEW) for at, cause in causes.items()]

    def _statements(self, image: Image, copies: list[Copy]) -> list[_Statement]:
        """A label that the user left out still contradicts another. A source that is held back contradicts nothing."""
        statements = []
        for copy in (Copy(image, _IDENTITY), *copies):
            same_view = copy.image is image or copy.same_view
            for origin in sorted(self._origins[copy.image.id], key=lambda origin: origin.place):
                if origin.excluded in (None, UNSELECTED, DROPPED) and origin.annotation != "held_back":
                    statements.append(_Statement(origin, copy, moved_objects(origin.objects, copy, image), same_view))
        if not any(statement.origin.upstream for statement in statements):
            return statements
        # A tile of an export repeats the whole photo's labels, but cannot replace them.
        of_whole = not_superseded([statement.origin for statement in statements if statement.same_view])
        of_all = not_superseded([statement.origin for statement in statements])
        return [each for each in statements if each.origin in (of_whole if each.same_view else of_all)]

    def _repeats(self, source: str, earlier: str) -> bool:
        """Whether a source is mostly another one over again, so that its few differences are corrections."""
        same, shared = self._agreement
        return 2 * same[source, earlier] >= shared[source, earlier]

    @cached_property
    def _agreement(self) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
        """For each pair of sources, how many images they annotate alike, and how many they share."""
        same, shared = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for origins in self._origins.values():
            by_source = {origin.source: origin.objects for origin in origins}
            for source, objects in by_source.items():
                for other, other_objects in by_source.items():
                    shared[source, other] += 1
                    same[source, other] += objects == other_objects
        return same, shared


def _put_in_force(image: Image, best: _Statement) -> None:
    origin = best.origin
    if best.copy.image is image:
        image.main_origin = image.main_origin and origin.place
    elif not origin.corrected and trust(origin) <= trust(image) and _repeat(best.objects, image):
        return  # the image's own boxes are the more exact
    elif origin.objects and not best.objects:
        return
    else:
        image.boxes_from = origin.place
    image.annotation, image.objects, image.image_label = origin.annotation, best.objects, origin.image_label


def _repeat(objects: list[Object], image: Image) -> bool:
    """Whether a copy's objects add nothing to the image's own."""
    return richness(objects) == richness(image.objects) and _same_boxes(objects, image.objects, image)


def _same_boxes(first: list[Object], second: list[Object], image: Image) -> bool:
    if len(first) != len(second) or not first:
        return len(first) == len(second)
    ours, theirs = (np.array([item.box for item in objects]) / (image.size * 2) for objects in (first, second))
    return all(np.abs(theirs - box).max(axis=1).min() < ALIGNMENT_ERROR for box in ours)


def _overruled_corrections(statements: list[_Statement], best: _Statement) -> Iterator[Origin]:
    """Later boxes, drawn on the very file or in an export, that lost to a richer set: someone may have deleted one."""
    for statement in statements:
        origin = statement.origin
        later = origin.merged_at > best.origin.merged_at and not origin.excluded
        if not later or trust(origin) < DRAWN:
            continue
        if origin.image == best.origin.image:
            if not _same_boxes(origin.objects, best.origin.objects, best.copy.image):
                yield origin
        elif origin.corrected:
            yield origin


def _different_labels(statements: list[_Statement]) -> Iterator[tuple[Origin, str]]:
    """A copy may name fewer classes or stages than another, but no other ones."""
    labelled = [statement for statement in statements if statement.origin.labels]
    if len(labelled) < 2:
        return
    most_classes = max(labelled, key=lambda statement: len(statement.origin.labels))
    most_stages = max(labelled, key=lambda statement: len(_stages(statement.origin)))
    for statement in labelled:
        origin = statement.origin
        other = most_classes.origin
        if not origin.labels <= other.labels or _differ_on_a_box(statement, most_classes, "label"):
            yield origin, _told(origin.labels, other.labels, other)
        other = most_stages.origin
        stages, other_stages = _stages(origin), _stages(other)
        if stages and (stages.isdisjoint(other_stages) or _differ_on_a_box(statement, most_stages, "stage")):
            yield origin, _told(stages, other_stages, other)


def _stages(origin: Origin) -> set[str]:
    return {item.stage for item in origin.objects if item.stage}


def _told(here: set[str], there: set[str], other: Origin) -> str:
    if here == there:
        return f"names a box otherwise than its copy {other.place} does"
    return f"is {' + '.join(sorted(here))} here, but {' + '.join(sorted(there))} in its copy {other.place}"


def _differ_on_a_box(first: _Statement, second: _Statement, field: str) -> bool:
    """Whether both give one box a label, or a stage, and not the same."""
    if not (first.objects and second.objects) or first.objects == second.objects:
        return False
    ours, theirs = ([getattr(item, field) for item in statement.objects] for statement in (first, second))
    pairs = boxes.match_boxes(
        [item.box for item in first.objects],
        [item.box for item in second.objects],
        SAME_OBJECT_IOU,
        prefer=lambda our, their: ours[our] == theirs[their],
    )
    return any(
        ours[our] and theirs[their] and ours[our] != theirs[their] and first.objects[our].provenance != "auto"
        for their, our in pairs.items()
    )


def _different_emptiness(statements: list[_Statement], image: Image) -> Iterator[tuple[Origin, str]]:
    in_use = [statement for statement in statements if not statement.origin.excluded]
    for empty in in_use:
        if empty.origin.annotation != "empty":
            continue
        for other in in_use:
            if _shows_something(other, empty, image):
                labels = " + ".join(sorted(other.origin.labels))
                yield empty.origin, f"has nothing to box here, but is {labels} in its copy {other.origin.place}"
                break


def _shows_something(other: _Statement, empty: _Statement, image: Image) -> bool:
    """Whether `other` has an object where `empty` has none. A healthy leaf may well have no lesion to box."""
    if other.origin.image_label:
        return empty.same_view and not other.origin.image_label.endswith("/healthy")
    view = view_of(empty.copy, image)
    shown = (boxes.area(boxes.intersection(item.box, view)) / boxes.area(item.box) for item in other.objects)
    return any(share >= _SHOWN_SHARE for share in shown)
