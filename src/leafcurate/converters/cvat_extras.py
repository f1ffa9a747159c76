"""What CVAT adds to each format that it exports: attributes on an object, and subsets of photos."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import folders_of
from leafcurate.files.text import number

_DIFFICULT = ("difficult", "iscrowd", "is_crowd", "crowd", "ignore")


def angle_among(attributes: Mapping[str, Any]) -> float:
    """In radians. CVAT states a turned box as it was before the turn, with clockwise degrees about its centre."""
    return math.radians(number(attributes.get("rotation") or 0.0))


def marked_difficult(fields: Mapping[str, Any]) -> bool:
    """Whether an object is one that a score must ignore. Other tools use these words too."""
    return any(str(fields[name]).strip().casefold() in ("1", "1.0", "true") for name in _DIFFICULT if name in fields)


def photo_in_subset(finder: ImageFinder, file: str, name: str, subset: str, subsets: Collection[str]) -> str | None:
    """Each subset has a folder, and a name need be unique only within it."""
    if subset and len(subsets) > 1:
        path = finder.named(file, f"{subset}/{name}")
        if path and subset in folders_of(path):
            return path
    path = finder.named(file, name)
    if path and subset:
        own_folders = {subset, *name.replace("\\", "/").split("/"), *folders_of(file)}
        if any(folder in subsets and folder not in own_folders for folder in folders_of(path)):
            return None
    return path
