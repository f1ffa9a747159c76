"""Which of the dataset's sources a folder or archive is, if any. A source that is known again is replaced."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from leafcurate.converters.entries import Entry
from leafcurate.converters.source import DATASET_MARKER
from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.store import Contents
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.settings import SourceFacts

_DATASET_FOLDERS = ("images", "cache", "tables", "revisions", "review", ".incoming", ".scratch")


class Identity(NamedTuple):
    default_name: str
    location: str  # the folder's or archive's own name
    locations: list[str]  # digests of its path, so that a shared dataset does not tell where its owner keeps files
    digest: str  # of its photos and annotations
    images: dict[str, str]  # each file's image id


class _Overlap(NamedTuple):
    earlier: int  # the readable files that a source had
    shared: int  # those whose photo is there again
    overwritten: int  # those whose name now belongs to another photo


def identify(location: Path, dataset: Path, name: str, entries: list[Entry], intakes: list[Intake]) -> Identity:
    images = {entry.path: intake.image.id for entry, intake in zip(entries, intakes, strict=True)}
    stated = [(entry.path, images[entry.path], entry.shapes, entry.class_names, entry.stage) for entry in entries]
    return Identity(
        default_name=name,
        location=Path(os.path.abspath(location)).name,  # noqa: PTH100
        locations=_locations(location, dataset),
        digest=_digest(msgspec.msgpack.encode(stated, enc_hook=float)),
        images=images,
    )


def _locations(location: Path, dataset: Path) -> list[str]:
    source, dataset = location.resolve(), dataset.resolve()
    paths = [str(source)]
    if source.anchor == dataset.anchor:  # so that the two may be moved together, also to another system
        paths.append(Path(os.path.relpath(source, dataset)).as_posix())
    return [_digest(os.fsencode(path)) for path in paths]


def last_merged_from(location: Path, dataset: Path, contents: Contents) -> str | None:
    locations = set(_locations(location, dataset))
    names = [name for name, facts in contents.settings.facts.items() if locations & set(facts.locations)]
    return names[-1] if names else None


def remember(identity: Identity, name: str, facts: SourceFacts, contents: Contents, *, named: bool) -> None:
    """Store a source's facts. A mere copy's place is not among them: its later edits may be another person's."""
    earlier = contents.settings.facts.get(name)
    facts.digest, facts.locations = identity.digest, list(earlier.locations) if earlier else []
    mere_copy = bool(facts.locations) and not named
    if not mere_copy and set(facts.locations).isdisjoint(identity.locations):
        facts.locations += identity.locations
    contents.settings.facts[name] = facts


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def name_for(identity: Identity, contents: Contents, given: str | None, taken: Collection[str]) -> str:
    """The name of the source that this is again, or else a new one. `taken` are those of this same command."""
    if given:
        _check_may_take_name(identity, given, contents)
        return given
    shared = {}
    for name in contents.settings.sources:
        if name not in taken and _may_be(identity, name, contents):
            overlap = _overlap(identity, name, contents)
            # A folder or memory card that is filled with other photos is another source, though it lies where it did.
            if _is_located(name, contents):
                mostly_shared = 2 * overlap.shared >= max(min(overlap.earlier, len(identity.images)), 1)
            else:
                mostly_shared = 2 * overlap.shared > overlap.earlier
            if mostly_shared and overlap.shared >= overlap.overwritten:
                shared[name] = overlap.shared
    if shared:
        return max(reversed(shared), key=shared.__getitem__)  # of equals, the latest
    names = (identity.default_name if number == 1 else f"{identity.default_name}-{number}" for number in count(1))
    return next(name for name in names if name not in contents.settings.sources)


def _is_located(name: str, contents: Contents) -> bool:
    facts = contents.settings.facts.get(name)
    return bool(facts and facts.digest)


def _may_be(identity: Identity, name: str, contents: Contents) -> bool:
    """Elsewhere, only an exact copy is the same source: other labels of the same photos are a second opinion."""
    if not _is_located(name, contents):  # nothing is known of it but its name
        base, _, number = name.rpartition("-")
        return name == identity.default_name or (base == identity.default_name and number.isdigit())
    facts = contents.settings.facts[name]
    same_place = not set(facts.locations).isdisjoint(identity.locations)
    return same_place or (facts.location, facts.digest) == (identity.location, identity.digest)


def _overlap(identity: Identity, name: str, contents: Contents) -> _Overlap:
    images, counts = set(identity.images.values()), Counter[str]()
    for origin in contents.origins:
        if origin.source == name and origin.excluded != REPLACED and contents.images[origin.image].readable:
            counts["earlier"] += 1
            if origin.image in images:
                counts["shared"] += 1
            elif origin.path in identity.images:
                counts["overwritten"] += 1
    return _Overlap(counts["earlier"], counts["shared"], counts["overwritten"])


def _check_may_take_name(identity: Identity, name: str, contents: Contents) -> None:
    overlap = _overlap(identity, name, contents)
    if overlap.overwritten > overlap.shared:
        raise CurateError(
            f"the source '{name}' has other photos under {overlap.overwritten} of {identity.location}'s file names, "
            "and they would be replaced: choose another --name"
        )


def check_is_outside_datasets(location: Path) -> None:
    """Stored photos have lost their names and labels, and would come back as a source of unlabelled twins."""
    path = location.resolve()
    for folder in (path, *path.parents):
        if folder.name in _DATASET_FOLDERS and (folder.parent / DATASET_MARKER).is_file():
            raise FileError(location, f"is part of the dataset {folder.parent}, not a source: merge an export of it")
