"""The images that must be seen together to decide a conflict, and what each of them says."""

from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Origin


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


def statement(origins: list[Origin]) -> str:
    """What an image's files say, of all on which copies can disagree."""
    return " or ".join(sorted(set(map(_statement_of, origins))))


def _statement_of(origin: Origin) -> str:
    if origin.annotation == "empty":
        return "nothing to box"
    staged = {f"{item.label} ({item.stage})" if item.stage else item.label for item in origin.objects}
    return " + ".join(sorted(staged or origin.labels)) or "no label"
