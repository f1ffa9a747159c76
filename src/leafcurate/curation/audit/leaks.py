"""What stands in more than one split: one photo, one subject, or an augmented copy and its parent.

This is the one leak check, for a dataset, its report, its exports and anyone's folder. It follows the links by which
`split` makes its groups, so a split that `split` made passes it.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from leafcurate.curation.audit.changes import describe_copy
from leafcurate.curation.resolve.components import group_names
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.resolve.groups import Link, subject_links
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Origin

LEAK_KINDS = ("leak", "same_subject")
# The links' reasons, from the closest to the loosest. A shared Roboflow name, or a field of --group-by, is reason
# enough to group, but no proof of a leak.
_COPY = ("copy", "variant")
_SAME_EXPOSURE = (*_COPY, "overlap")
_SAME_SUBJECT = (*_SAME_EXPOSURE, "subject", "tree", "leaf", "fruit", "group")
_CHANGES_TOLD = 4


class AuditFinding(Struct):
    kind: str
    paths: list[str]
    message: str


class Audit(Struct):
    leakage: bool
    files: int
    parts: dict[str, int]  # how many files each split has
    findings: list[AuditFinding]
    test_photos: int = 0  # under folds, every photo is tested
    leaked_test_photos: int = 0  # those whose photo or subject is in another split too
    leaked_test_share: float | None = None  # from 0 to 1; None with no test photo

    @property
    def verdict(self) -> str:
        if self.leakage:
            return "leakage found"
        return "no leakage" if len(self.parts) > 1 else "no split to check"


class File(NamedTuple):
    path: str
    split: str | None  # or the fold that tests it
    origin: Origin


def find_leaks(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    """Also the copies within one split, which are no leak."""
    photos = [file for file in files if contents.images[file.origin.image].readable and not file.origin.parents]
    links = list(subject_links(contents, origins_in_force(contents)))
    links += [Link(image.id, image.duplicate_of, "copy") for image in contents.images.values() if image.duplicate_of]
    copies, exposures, subjects = (_Linked(photos, links, why) for why in (_COPY, _SAME_EXPOSURE, _SAME_SUBJECT))
    changes = _Changes(contents)

    leaked = set()
    for name, own in exposures.files.items():
        if len(_splits(own)) > 1:
            leaked.add(name)
            yield AuditFinding("leak", _paths(own), f"one photo is in {_listed(own)}: {changes.among(own)}")
    for name, own in copies.files.items():
        if len(own) > 1 and len(_paths(own)) > 1 and exposures.name_of(name) not in leaked:
            yield AuditFinding(
                "duplicate", _paths(own), f"{len(_paths(own))} copies of one photo: {changes.among(own)}"
            )
    for own in subjects.files.values():
        shots = len({exposures.name_of(file.origin.image) for file in own})
        if shots > 1 and len(_splits(own)) > 1:
            message = f"{shots} photos of one leaf, tree or plot are in {_listed(own)}"
            yield AuditFinding("same_subject", _paths(own), message)
    yield from _inside_mosaics(links, copies)
    yield from _parted_from_parents(files)


class _Linked:
    """The files, gathered by the links that have one of these reasons."""

    def __init__(self, files: list[File], links: list[Link], reasons: tuple[str, ...]) -> None:
        self._names = group_names((link.first, link.second) for link in links if link.reason in reasons)
        self.files: dict[str, list[File]] = defaultdict(list)
        for file in files:
            self.files[self.name_of(file.origin.image)].append(file)

    def name_of(self, image_id: str) -> str:
        return self._names.get(image_id, image_id)


class _Changes:
    """How the files of one photo differ."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._matches = contents, defaultdict(list)
        for match in contents.matches:
            if match.kind in _SAME_EXPOSURE:
                self._matches[match.first].append(match)

    def among(self, files: list[File]) -> str:
        images = {file.origin.image for file in files}
        words = []
        if len(_paths(files)) > len(images):
            words.append("identical files")
        if any(file.origin.copy_of for file in files):
            words.append("variants by their names")
        described = {
            describe_copy(self._contents, match) if match.kind == "copy" else "crops that overlap"
            for image_id in images
            for match in self._matches[image_id]
            if match.second in images
        }
        return "; ".join([*words, *sorted(described)][:_CHANGES_TOLD]) or "copies of one file"


def _paths(files: list[File]) -> list[str]:
    return sorted({file.path for file in files})


def _splits(files: list[File]) -> set[str]:
    return {file.split for file in files if file.split}


def _listed(files: list[File]) -> str:
    return " and ".join(sorted(_splits(files)))


def _inside_mosaics(links: list[Link], copies: _Linked) -> Iterator[AuditFinding]:
    """One finding for each photo: joined through their mosaics, a whole dataset would make a single one."""
    mosaics_of = defaultdict(set)
    for link in links:
        if link.reason == "tile":
            mosaics_of[copies.name_of(link.first)].add(copies.name_of(link.second))
    for photo, mosaics in mosaics_of.items():
        own = copies.files.get(photo, [])
        showing = [file for mosaic in mosaics for file in copies.files.get(mosaic, [])]
        elsewhere = [file for file in showing if file.split and _splits(own) - {file.split}]
        if elsewhere:
            message = f"a photo in {_listed(own)} is part of a mosaic in {_listed(elsewhere)}"
            yield AuditFinding("leak", _paths([*own, *elsewhere]), message)


def _parted_from_parents(files: list[File]) -> Iterator[AuditFinding]:
    originals = defaultdict(list)
    for file in files:
        if not file.origin.parents:
            originals[file.origin.upstream_id].append(file)
    for file in files:
        family = [file, *(parent for parent_id in file.origin.parents for parent in originals[parent_id])]
        if len(_splits(family)) > 1:
            yield AuditFinding("leak", _paths(family), f"an augmented copy and its parents are in {_listed(family)}")
