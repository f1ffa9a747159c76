"""Groups: the images that must share a split, because they show the same photo, leaf, tree or plot."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.resolve.mosaics import MOSAIC, chaining_mosaics, mosaics_in
from leafcurate.curation.resolve.published import exclude_beside_test
from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import AUGMENTED, REPLACED
from leafcurate.schemas.records import SPLITS, Image, Origin, Placement, Split

BUILT_IN_FIELDS = ("source", "folder", "day")
_ALWAYS_GROUPED = ("leaf", "fruit", "photo", "group")
_NUMBERED_ON_EACH_PLANT = ("leaf", "fruit")


class Link(NamedTuple):
    """Two images that must share a split."""

    first: str
    second: str
    reason: str  # a match's kind, `variant` (by a source's layout), `tree` (or plot), or the name of a key or field


def regroup(contents: Contents, origins: dict[str, list[Origin]], fixed: Mapping[str, Collection[Split]]) -> list[str]:
    """Set each image's group, and keep every group inside one split. Returns notes for the user."""
    images = contents.images
    before = {image.id: image.placement for image in images.values() if image.split or image.fold}
    for image in images.values():
        if not image.in_use:
            image.placement = None, None, None
    mosaics = mosaics_in(contents)
    left_out = {image_id for image_id in mosaics if not images[image_id].in_use}
    if mosaics - left_out:
        for members in _set_groups(contents, _group_of(contents, origins, without=mosaics)):
            _reunite(members)
        restored = {review.image for review in contents.reviews if review.decision == "keep"}
        chaining = chaining_mosaics(contents, mosaics, _group_of(contents, origins, without=left_out), fixed) - restored
        for image_id in chaining:
            images[image_id].exclude(MOSAIC)
        left_out |= chaining
    for members in _set_groups(contents, _group_of(contents, origins, without=left_out)):
        _reunite(members)
        if fixed:
            exclude_beside_test(members, fixed)
    moved = sum(images[image_id].in_use and images[image_id].placement != place for image_id, place in before.items())
    return [f"{moved} images changed split, because they now share a group with held-out images"] if moved else []


def _group_of(contents: Contents, origins: dict[str, list[Origin]], without: Collection[str]) -> dict[str, str]:
    return group_names((link.first, link.second) for link in subject_links(contents, origins, without))


def _set_groups(contents: Contents, group_of: dict[str, str]) -> Iterable[list[Image]]:
    """Returns the members in use of each group that has links."""
    for image in contents.images.values():
        image.group = group_of.get(image.id, image.id)
    return by_group(image for image in contents.images.values() if image.id in group_of and image.in_use).values()


def subject_links(
    contents: Contents, origins: dict[str, list[Origin]], without: Collection[str] = ()
) -> Iterator[Link]:
    """Every reason for two images to share a split. An excluded image still links those that show its subject."""
    images, plan = contents.images, contents.settings.split
    group_by = plan.group_by if plan else []

    def linkable(image_id: str) -> bool:
        return image_id in images and image_id not in without

    first_with: dict[Hashable, str] = {}
    for image_id, own_origins in origins.items():
        for origin in own_origins:
            if origin.excluded in (AUGMENTED, REPLACED) or image_id in without:
                continue
            if origin.copy_of and linkable(origin.copy_of):
                yield Link(origin.copy_of, image_id, "variant")
            for subject in _subjects(origin, images[image_id], group_by) if origin.keys or group_by else ():
                name, value = subject
                # An export's group is named after one of its images, which may be here.
                first = first_with.setdefault(subject, value if name == "group" and linkable(value) else image_id)
                if first != image_id:
                    yield Link(first, image_id, name)
    for match in contents.matches:
        if linkable(match.first) and linkable(match.second):
            yield Link(match.first, match.second, match.kind)


def by_group(images: Iterable[Image]) -> dict[str, list[Image]]:
    groups = defaultdict(list)
    for image in images:
        groups[image.group].append(image)
    return groups


def _stated_subjects(origin: Origin, key_names: Collection[str]) -> Iterator[tuple[str, str]]:
    """The keys of these names, and the tree, or else the plot, which takes in its leaves and fruit."""
    plant = tree_or_plot(origin)
    if plant:
        yield "tree", "\n".join(plant)
    for key in origin.keys:
        if key.name in key_names and not (plant and key.name in _NUMBERED_ON_EACH_PLANT):
            yield key.name, key.value


def tree_or_plot(origin: Origin) -> tuple[str, str] | None:
    """The plot and the tree or plant, as tree numbers may start again in each plot. Either may be empty."""
    keys = {key.name: key.value for key in origin.keys}
    plot, tree = keys.get("plot", ""), keys.get("tree") or keys.get("plant", "")
    return (plot, tree) if plot or tree else None


def _subjects(origin: Origin, image: Image, group_by: list[str]) -> Iterator[tuple[str, str]]:
    yield from _stated_subjects(origin, (*_ALWAYS_GROUPED, *group_by))
    if origin.excluded:
        return
    if "source" in group_by:
        yield "source", origin.source
    if "folder" in group_by:
        yield "folder", posixpath.dirname(str(origin.place))
    if "day" in group_by and image.captured:
        yield "day", image.captured[:10]


def _reunite(members: list[Image]) -> None:
    """Put a group in the most held-out split that any member is in, or in its commonest fold."""
    counts = Counter(image.placement for image in members if image.split or image.fold)

    def preference(placement: Placement) -> tuple[int, ...]:
        split, fold, val_fold = placement
        return SPLITS.index(split or "train"), counts[placement], fold or 0, val_fold or 0

    if counts:
        chosen = max(counts, key=preference)
        for image in members:
            image.placement = chosen


def duplicate_sets(contents: Contents) -> list[list[Image]]:
    """Each kept image that has copies or a conflict, followed by its copies. The least alike come first."""
    copies = defaultdict(list)
    for image in contents.images.values():
        if image.duplicate_of:
            copies[image.duplicate_of].append(image)
    scores = {frozenset((match.first, match.second)): match.score for match in contents.matches}
    kept = [image for _, image in sorted(contents.images.items()) if image.status == "kept"]
    found = [[image, *copies[image.id]] for image in kept if image.id in copies or image.annotation == "conflict"]
    return sorted(found, key=lambda family: min(scores.get(frozenset((family[0].id, i.id)), 2) for i in family))
