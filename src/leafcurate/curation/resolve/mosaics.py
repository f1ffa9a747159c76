"""A mosaic shares a split with the photos that it shows. Where that cannot be done, the mosaic is left out."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import AUGMENTED
from leafcurate.schemas.records import Image

MOSAIC = f"{AUGMENTED}: a mosaic whose photos cannot all share a split"

# A group over this share of the dataset outweighs the test split of 7:2:1. One mosaic of four photos is always allowed.
_LARGEST_SHARE = 0.1
_ALWAYS_ALLOWED = 5


def mosaics_in(contents: Contents) -> set[str]:
    """The mosaics, with their copies."""
    images = contents.images
    seconds = {match.second for match in contents.matches if match.kind == "tile" and match.second in images}
    originals = {images[image_id].duplicate_of or image_id for image_id in seconds}
    if not originals:
        return set()
    return {image.id for image in images.values() if (image.duplicate_of or image.id) in originals}


def count_excluded_mosaics(contents: Contents) -> int:
    return sum(image.reason == MOSAIC for image in contents.images.values()) if contents.matches else 0


def chaining_mosaics(
    contents: Contents, mosaics: set[str], chain_of: Mapping[str, str], fixed: Collection[str]
) -> set[str]:
    """Those that join groups into one that is too large, or that lies in several splits already.

    The images have the groups and splits that they would have without mosaics. `chain_of` gives the groups with them.
    """
    kept = [image for image in contents.images.values() if image.status == "kept"]
    chains: dict[str, list[Image]] = defaultdict(list)
    for image in kept:
        if image.id in chain_of:
            chains[chain_of[image.id]].append(image)
    largest = max(_ALWAYS_ALLOWED, _LARGEST_SHARE * len(kept))
    in_test = {image.group for image in kept if image.id in fixed}
    broken = set()
    for chain, members in chains.items():
        photos = [image for image in members if image.id not in mosaics]
        groups = {photo.group for photo in photos}
        splits = {photo.placement for photo in photos if photo.split_name}
        partly_fixed = groups & in_test and groups - in_test
        if len(groups) > 1 and (len(members) > largest or len(splits) > 1 or partly_fixed):
            broken.add(chain)
    return {mosaic for mosaic in mosaics if chain_of.get(mosaic) in broken}
