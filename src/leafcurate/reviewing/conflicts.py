"""The images that must be seen together to decide a conflict, and what each of them says."""

from msgspec import Struct

from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.resolve.precedence import not_superseded, usable_origins
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Object, Origin, Place


class Side(Struct, gc=False):
    """One of the annotations in a conflict. An image has several if identical files disagree."""

    image: str
    files: list[Place]
    statement: str  # all on which copies can disagree but the places of boxes: classes, stages, or nothing to box
    objects: list[Object]


def conflicting_copies(contents: Contents) -> list[list[Image]]:
    """Each kept image that is in a conflict, followed by its copies."""
    return [copies for copies in duplicate_sets(contents) if copies[0].annotation == "conflict"]


def conflict_sets(contents: Contents) -> list[list[Image]]:
    """The same, joined where they match: nearly identical photos are both kept, and yet can disagree."""
    conflicts = conflicting_copies(contents)
    number_of = {image.id: number for number, copies in enumerate(conflicts) for image in copies}
    first_of = group_names(
        (number_of[match.first], number_of[match.second])
        for match in contents.matches
        if match.first in number_of and match.second in number_of
    )
    joined: dict[int, list[Image]] = {}
    for number, copies in enumerate(conflicts):
        joined.setdefault(first_of.get(number, number), []).extend(copies)
    return list(joined.values())


def conflict_sides(contents: Contents) -> list[list[Side]]:
    """The sides of each conflict."""
    conflicts = conflict_sets(contents)
    origins = origins_in_force(contents) if conflicts else {}
    confirmed = {review.image for review in contents.reviews if review.objects is not None and not review.unconfirmed}
    return [
        [side for image in images for side in _sides_of(image, origins[image.id], image.id in confirmed)]
        for images in conflicts
    ]


def overruled_by(right: Side, sides: list[Side]) -> list[Side]:
    """The sides that say something else. If all say the same, they differ in their boxes, and only one can stay."""
    others = [side for side in sides if side is not right]
    return [side for side in others if side.statement != right.statement] or others


def _sides_of(image: Image, origins: list[Origin], confirmed: bool) -> list[Side]:
    speaking = sorted(not_superseded(usable_origins(origins) or origins), key=lambda origin: origin.place)
    if confirmed:
        return [Side(image.id, [origin.place for origin in speaking], _statement(image), image.objects)]
    sides: list[Side] = []
    for origin in speaking:
        if not origin.labels and origin.annotation != "empty":
            continue  # it says nothing
        said = _statement(origin)
        same = [side for side in sides if (side.statement, side.objects) == (said, origin.objects)]
        if same:
            same[0].files.append(origin.place)
        else:
            sides.append(Side(image.id, [origin.place], said, origin.objects))
    return sides


def _statement(annotated: Origin | Image) -> str:
    if annotated.annotation == "empty":
        return "nothing to box"
    staged = {f"{item.label} ({item.stage})" if item.stage else item.label for item in annotated.objects}
    return " + ".join(sorted(staged)) or annotated.image_label or "no label"
