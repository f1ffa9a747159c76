"""What reviews mean for the images, whatever is merged afterwards."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from leafcurate.curation.resolve.conflicts.copies import HELD_FOR_REVIEW, LABEL_CONFLICT
from leafcurate.schemas.records import Finding, Image, Object, Origin, Review

EXCLUDED = "excluded in review"
OVERRULED = "changed_after_review"


def put_in_force(image: Image, review: Review, origin: Origin) -> Iterator[Finding]:
    """The reviewed boxes stay. They follow a renaming of the source's labels; any other change there is reported."""
    objects = review.objects or []
    renames = _renames(review, origin.objects)
    before, objects = _renamed(review.replaces, renames), _renamed(objects, renames)
    image.annotation, image.objects = "boxed" if objects else "empty", objects
    if review.unconfirmed:
        image.annotation = "unconfirmed"
    if _essence(origin.objects) not in (_essence(before), _essence(objects)):
        yield _overruled(origin)


def _renames(review: Review, now: list[Object]) -> dict[str, str]:
    """The labels that the source has renamed since the review, but for those that the review itself corrected."""
    before = review.replaces
    if [item.box for item in before] != [item.box for item in now]:
        return {}
    pairs = {(old.label, new.label) for old, new in zip(before, now, strict=True)}
    renames = dict(pairs)
    if len(renames) < len(pairs):
        return {}  # one label became two, so single boxes were changed
    labels_at = defaultdict(set)
    for item in review.objects or []:
        if item.provenance == "review":
            labels_at[item.box].add(item.label)
    corrected = {item.label for item in before if labels_at[item.box] - {item.label}}
    return {old: new for old, new in renames.items() if old not in corrected}


def _renamed(objects: list[Object], renames: dict[str, str]) -> list[Object]:
    return [replace(item, label=renames.get(item.label, item.label)) for item in objects]


def _essence(objects: list[Object]) -> list[tuple[object, ...]]:
    return [(item.label, item.stage, item.box) for item in objects]


def _overruled(origin: Origin) -> Finding:
    cause = "its source's annotations changed after it was reviewed"
    return Finding(OVERRULED, origin.source, origin.path, cause, "the review stays in force")


def compare_copies(
    image: Image, copies: list[Image], reviewed: set[str], origins: dict[str, list[Origin]]
) -> Iterator[Finding]:
    """A review overrules what the sources say of a photo's copies, but not another review."""
    own = {item.label for item in image.objects}
    for copy in copies:
        origin = origins[copy.id][0]
        if copy.id not in reviewed:
            yield from (_overruled(each) for each in origins[copy.id] if each.corrected and not each.excluded)
        elif not {item.label for item in copy.objects} <= own:
            image.annotation = "conflict"
            cause = f"has other classes than its copy {origins[image.id][0].place}, and both are reviewed"
            yield Finding(LABEL_CONFLICT, origin.source, origin.path, cause, HELD_FOR_REVIEW)
