"""What stands in more than one part of a split: one photo, one subject, or an augmented copy and its parent."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from leafcurate.curation.resolve.annotations import both_ways
from leafcurate.curation.resolve.groups import Components, stated_subjects
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Match, Origin

LEAK_KINDS = ("leak", "same_subject")
_CHANGES_TOLD = 4


class AuditFinding(Struct):
    kind: str
    paths: list[str]
    message: str


class Audit(Struct):
    leakage: bool
    files: int
    parts: dict[str, int]  # how many files each part of the split has
    findings: list[AuditFinding]

    @property
    def verdict(self) -> str:
        return "leakage found" if self.leakage else "no leakage" if len(self.parts) > 1 else "no split to check"


class File(NamedTuple):
    path: str
    part: str | None
    origin: Origin


def find_leaks(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    same_photo = Components[str]()
    copy_matches = [match for match in contents.matches if match.kind == "copy"]
    for match in copy_matches:
        same_photo.join(match.first, match.second)
    changes = defaultdict(set)
    for image in contents.images.values():
        same_photo.join(image.id, image.duplicate_of or image.id)
    for match in copy_matches:
        changes[same_photo.find(match.first)].add(_describe(contents, match))
    photos: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if contents.images[file.origin.image].readable and not file.origin.parents:
            photos[same_photo.find(file.origin.image)].append(file)
    for photo, copies in photos.items():
        if len(paths := _paths(copies)) > 1:
            how = ["identical files"] * (len(paths) > len({file.origin.image for file in copies}))
            how += ["variants by their names"] * any(file.origin.copy_of for file in copies)
            parts, told = _parts(copies), "; ".join([*how, *sorted(changes[photo])][:_CHANGES_TOLD])
            if len(parts) > 1:
                yield AuditFinding("leak", paths, f"one photo is in {' and '.join(parts)}: {told}")
            else:
                yield AuditFinding("duplicate", paths, f"{len(paths)} copies of one photo: {told}")
    yield from _shared_subjects(contents, photos)
    yield from _parted_from_parents(files)


def _paths(files: list[File]) -> list[str]:
    return sorted({file.path for file in files})


def _parts(files: list[File]) -> list[str]:
    return sorted({file.part for file in files if file.part})


def _shared_subjects(contents: Contents, photos: dict[str, list[File]]) -> Iterator[AuditFinding]:
    photo_of = {file.origin.image: photo for photo, copies in photos.items() for file in copies}
    subjects = Components[str]()
    for match in contents.matches:
        if match.first in photo_of and match.second in photo_of:
            subjects.join(photo_of[match.first], photo_of[match.second])
    first_with: dict[Hashable, str] = {}
    for photo, copies in photos.items():
        # A shared Roboflow name is reason enough to group, but no proof of a leak.
        for subject in (s for file in copies for s in stated_subjects(file.origin, ("leaf", "group"))):
            subjects.join(first_with.setdefault(subject, photo), photo)
    members = defaultdict(list)
    for photo in photos:
        members[subjects.find(photo)].append(photo)
    for group in members.values():
        shots = [file for photo in group for file in photos[photo]]
        if len(group) > 1 and len(parts := _parts(shots)) > 1:
            message = f"{len(group)} photos of one leaf, tree or plot are in {' and '.join(parts)}"
            yield AuditFinding("same_subject", _paths(shots), message)


def _parted_from_parents(files: list[File]) -> Iterator[AuditFinding]:
    originals = defaultdict(list)
    for file in files:
        if not file.origin.parents:
            originals[file.origin.upstream_id].append(file)
    for file in files:
        family = [file, *(parent for parent_id in file.origin.parents for parent in originals[parent_id])]
        if len(parts := _parts(family)) > 1:
            yield AuditFinding(
                "leak", _paths(family), f"an augmented copy and its parents are in {' and '.join(parts)}"
            )


def _describe(contents: Contents, match: Match) -> str:
    """What was done to the fuller, or else the larger, of two copies to make the other."""
    sizes = {image_id: contents.images[image_id].size for image_id in (match.first, match.second)}
    backwards = (match.wider_view, math.prod(sizes[match.first])) < (0, math.prod(sizes[match.second]))
    original, copy, move = both_ways(match)[backwards]
    linear = np.diag(sizes[copy]) @ move[:2, :2] / sizes[original]
    mirrored = np.linalg.det(linear) < 0
    (a, b), (c, d) = linear * (-1, 1) if mirrored else linear
    turn = round(math.degrees(math.atan2(c - b, a + d))) % 360
    most, least = np.linalg.svd(linear, compute_uv=False)
    shown = 1 / abs(np.linalg.det(move))
    words = {
        "mirrored": mirrored,
        f"turned {turn}° clockwise": 1 < turn < 359,
        "stretched" if most > 1.05 * least else "resized": most > 1.02 or least < 0.98,
        f"cropped to {shown:.0%}" if shown < 1 else "with a wider frame": abs(shown - 1) > 0.05,
    }
    return ", ".join(word for word, applies in words.items() if applies) or "re-encoded or retouched"
