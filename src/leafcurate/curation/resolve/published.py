"""The one rule for a split that a source came with, or that the user fixed with `--keep-test` or `--test-source`.

A group goes to the most held-out split that any of its images is stated to be in, and its other images are left out:
to train on them would leak, and to test on them would change a published test set.
"""

from collections.abc import Collection, Iterable, Mapping

from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import SPLITS, Image, Split

BESIDE_TEST = "shows the subject of a published test photo"
_UNSTATED: tuple[Split] = ("train",)


def most_held_out(splits: Iterable[Split]) -> Split:
    return max(splits, key=SPLITS.index)


def place_group(members: list[Image], stated: Mapping[str, Collection[Split]]) -> tuple[Split, list[Image]]:
    """The group's split, and the members that must be left out. An image with no stated split counts as train."""
    splits_of = {image.id: stated.get(image.id) or _UNSTATED for image in members}
    split = most_held_out(split for splits in splits_of.values() for split in splits)
    return split, [image for image in members if split not in splits_of[image.id]]


def fixed_test_images(contents: Contents) -> dict[str, tuple[Split]]:
    """The images that the plan in force fixes in test, as stated splits."""
    plan = contents.settings.split
    if not plan or not (plan.keep_test or plan.test_sources):
        return {}
    return {
        origin.image: ("test",)
        for origins in origins_in_force(contents).values()
        for origin in origins
        if not origin.excluded and (origin.source in plan.test_sources or (plan.keep_test and origin.split == "test"))
    }


def exclude_beside_test(members: list[Image], fixed: Mapping[str, Collection[Split]]) -> None:
    """Exclude a group's other shots of a fixed test photo's subject, and their copies."""
    _, others = place_group(members, fixed)
    left_out = {image.id for image in others if image.status == "kept"}
    for image in others:
        if image.id in left_out or image.duplicate_of in left_out:
            image.exclude(BESIDE_TEST)
