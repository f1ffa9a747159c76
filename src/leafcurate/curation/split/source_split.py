"""Splits for data that is trained on as it was published, with no `curate split`."""

from collections.abc import Collection, Mapping

from leafcurate.curation.resolve.groups import by_group
from leafcurate.curation.resolve.published import place_group
from leafcurate.curation.split.command import assign, assign_splits
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Image, Split
from leafcurate.schemas.settings import SplitPlan

_TRAIN_AND_VAL = (7, 2, 0)  # the default ratios, without their test split


def keep_source_split(contents: Contents, usable: list[Image], published: Mapping[str, Collection[Split]]) -> list[str]:
    """Set each usable image's split: the published one, or None where it would leak. Returns notes for the user.

    The splits that the source lacks are made.
    """
    stated = {split for splits in published.values() for split in splits}
    if "train" not in stated or stated == {"train"}:
        return _split_afresh(contents, usable)
    groups = list(by_group(usable).values())
    leaks = 0
    for members in groups:
        split, left_out = place_group(members, published)
        for image in members:
            image.split = split
            leaks += len(set(published[image.id]) - {split})
        for image in left_out:
            image.split = None
    remaining = {image.split for image in usable if image.split}
    if remaining == {"val"}:  # the source validates on its own training photos
        return _split_afresh(contents, usable)
    notes = [f"{leaks} images left out: they show the same photo or subject as a held-out image"] if leaks else []
    if "val" not in remaining:
        train = [members for members in groups if members[0].split == "train"]
        for members in train:
            for image in members:
                image.split = None
        assign_splits(contents, train, _TRAIN_AND_VAL, seed=0)
        notes.append("The source has no val split of its own, so two ninths of train validate")
    return notes


def _split_afresh(contents: Contents, usable: list[Image]) -> list[str]:
    for image in usable:
        image.split = None
    assign(contents, SplitPlan())
    for image in usable:
        if image.status != "kept":
            image.split = None
    return ["The source has no split, so it was split 7:2:1 by groups, without its duplicates"]
