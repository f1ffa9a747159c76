"""Groups: the images that must share a part, because they show the same photo, leaf, tree or plot."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from leafcurate.curation.store import Contents
from leafcurate.schemas.records import SPLITS, Image, Origin

Node = TypeVar("Node", str, int)

BUILT_IN_FIELDS = ("source", "folder", "day")
_ALWAYS = ("leaf", "photo", "group")
BESIDE_TEST = "shows the subject of a published test photo"


class Components(Generic[Node]):
    """Union-find. A component is named by its least member, whatever the order of the joins."""

    def __init__(self) -> None:
        self._parent: dict[Node, Node] = {}

    def find(self, node: Node) -> Node:
        while (parent := self._parent.get(node, node)) != node:
            self._parent[node] = self._parent.get(parent, parent)
            node = self._parent[node]
        return node

    def join(self, first: Node, second: Node) -> None:
        first, second = sorted((self.find(first), self.find(second)))
        self._parent[second] = first


def regroup(contents: Contents, origins: dict[str, list[Origin]]) -> list[str]:
    """Set each image's group, and keep every group inside one part of the split."""
    images, plan = contents.images, contents.settings.split
    components = Components[str]()
    first_with: dict[Hashable, str] = {}
    for origin in contents.origins:
        if images[origin.image].in_use:
            for subject in _subjects(origin, images[origin.image], plan.group_by if plan else []):
                components.join(first_with.setdefault(subject, origin.image), origin.image)
            if origin.copy_of in images and images[origin.copy_of].in_use:
                components.join(origin.copy_of, origin.image)
    for match in contents.matches:
        if images[match.first].in_use and images[match.second].in_use:
            components.join(match.first, match.second)
    for image in images.values():
        image.group = components.find(image.id)
        if not image.in_use:
            image.split = image.fold = image.val_fold = None
    shared = {image.group for image in images.values() if image.group != image.id}
    groups = list(by_group(image for image in images.values() if image.group in shared).values())
    if plan and plan.keep_test:
        for members in groups:
            _leave_only_published_test(members, origins)
    moved = sum(map(_reunite, groups))
    return [f"{moved} images changed part, because they now share a group with held-out images"] if moved else []


def by_group(images: Iterable[Image]) -> dict[str, list[Image]]:
    groups = defaultdict(list)
    for image in images:
        groups[image.group].append(image)
    return groups


def stated_subjects(origin: Origin, key_names: Collection[str]) -> Iterator[Hashable]:
    """The keys of these names, and the tree, or else the plot."""
    yield from (key for key in origin.keys if key.name in key_names)
    if plant := tree_or_plot(origin):
        yield plant


def tree_or_plot(origin: Origin) -> tuple[str, str] | None:
    """The plot and the tree, as tree numbers may start again in each plot. Either may be empty."""
    keys = {key.name: key.value for key in origin.keys}
    return (keys.get("plot", ""), keys.get("tree", "")) if "tree" in keys or "plot" in keys else None


def _subjects(origin: Origin, image: Image, group_by: list[str]) -> Iterator[Hashable]:
    if origin.keys:
        yield from stated_subjects(origin, (*_ALWAYS, *group_by))
    if not group_by:
        return
    built_in = origin.source, (origin.source, posixpath.dirname(origin.path)), image.captured and image.captured[:10]
    yield from (pair for pair in zip(BUILT_IN_FIELDS, built_in, strict=True) if pair[0] in group_by and pair[1])


def _leave_only_published_test(members: list[Image], origins: dict[str, list[Origin]]) -> None:
    others = [image for image in members if all(origin.split != "test" for origin in origins[image.id])]
    if len(others) < len(members):
        left_out = {image.id for image in others if image.status == "kept"}
        for image in others:
            if image.id in left_out or image.duplicate_of in left_out:
                image.status, image.reason, image.duplicate_of = "excluded", BESIDE_TEST, None


def _reunite(members: list[Image]) -> int:
    """Put a group in the most held-out part that any member is in, or in its commonest fold. Returns how many moved."""
    places = Counter((image.split, image.fold, image.val_fold) for image in members if image.split or image.fold)
    if not places:
        return 0
    place = max(places, key=lambda p: (SPLITS.index(p[0]) if p[0] else 0, places[p], p[1] or 0, p[2] or 0))
    for image in members:
        image.split, image.fold, image.val_fold = place
    return places.total() - places[place]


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
