"""`dedupe`: mark copies, and group shots of one subject."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from leafcurate.curation.dedupe.candidates import MOST_IMAGES, candidate_pairs
from leafcurate.curation.dedupe.fingerprints import FINGERPRINT, Array, fingerprint_files
from leafcurate.curation.dedupe.verdict import Pair, judge_pairs
from leafcurate.curation.notes import finding_notes, title_for, waiting_notes
from leafcurate.curation.resolve.annotations import both_ways, resolve_annotations
from leafcurate.curation.store import Contents, Store
from leafcurate.curation.store.array_cache import Batches, cached
from leafcurate.files.images import StoredFile
from leafcurate.parallel.pool import LazyRows, Workers, map_shards, stream_shards, warm_up
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Origin
from leafcurate.schemas.summary import Summary

_CACHE = "cache/fingerprints-1"  # a change to the fingerprints takes a new name


def dedupe(store: Store, workers: Workers) -> Summary:
    with store.locked():
        if not (store.root / _CACHE).exists():
            warm_up(fingerprint_files, store.head().images, workers)
        contents = store.read()
        notes = find_matches(store, contents, workers)
        changed = store.commit(contents, "dedupe")
    return _summarise(store, contents, notes, changed)


def find_matches(store: Store, contents: Contents, workers: Workers, *, save_cache: bool = True) -> list[str]:
    """Compare the images that have not been compared yet with all the others, and settle the result."""
    if not uncompared(contents):
        return []
    images = [contents.images[image_id] for image_id in sorted(_comparable(contents, contents.origins))]
    if len(images) > MOST_IMAGES:
        raise FileError(store.root, f"has {len(images):,} images, and dedupe compares {MOST_IMAGES:,} at most")
    files, workers = store.files_of(images), workers.sharing(store.root)
    prints = _fingerprints(store, [image.id for image in images], files, workers, save_cache)
    candidates = candidate_pairs(prints, np.array([not image.compared for image in images]), workers.local)
    place = {image.id: index for index, image in enumerate(images)}

    def pair(first: int, second: int, move: Array | None = None) -> Pair:
        return Pair((files[first], files[second]), prints[first].tobytes() + prints[second].tobytes(), move)

    def judge(pairs: Sequence[Any]) -> list[str]:
        rows = LazyRows(len(pairs), lambda number: pair(*pairs[number]))
        found = map_shards(judge_pairs, rows, "Comparing pixels", workers)
        contents.matches = list({frozenset((m.first, m.second)): m for m in (*contents.matches, *found)}.values())
        return resolve_annotations(contents) if found else []

    for image in contents.images.values():
        image.compared = image.id in place  # one that sat this out must meet the newcomers if it comes back
    notes = judge(candidates.tolist())
    further = [(place[a], place[b], move) for a, b, move in _once_removed(contents) if a in place and b in place]
    return notes + judge(further)


def _once_removed(contents: Contents) -> Iterator[tuple[str, str, Array]]:
    """A kept copy of a duplicate, and that duplicate's original, where the index did not propose the two."""
    moves = {(a, b): move for match in contents.matches for a, b, move in both_ways(match)}
    for match in contents.matches:
        for kept, duplicate, move in both_ways(match) if match.kind == "copy" else ():
            original = contents.images[duplicate].duplicate_of or kept
            unproposed = original != kept and (kept, original) not in moves and (duplicate, original) in moves
            if unproposed and contents.images[kept].status == "kept":
                yield kept, original, moves[duplicate, original] @ move


def uncompared(contents: Contents) -> set[str]:
    return _comparable(contents, (origin for origin in contents.origins if not contents.images[origin.image].compared))


def _comparable(contents: Contents, origins: Iterable[Origin]) -> set[str]:
    """Images that a source offers as photos of their own. A layout's declared copies follow their originals."""
    images = contents.images
    return {
        origin.image
        for origin in origins
        if images[origin.image].readable
        and not (origin.excluded or (origin.copy_of in images and images[origin.copy_of].in_use))
    }


def _fingerprints(store: Store, ids: list[str], files: list[StoredFile], workers: Workers, save_cache: bool) -> Array:
    def work_out(missing: list[int]) -> Batches:
        rows = [(ids[index], files[index]) for index in missing]
        return stream_shards(fingerprint_files, rows, "Fingerprinting", workers)

    return cached(store.root / _CACHE, FINGERPRINT, ids, work_out, save=save_cache)


def _summarise(store: Store, contents: Contents, notes: list[str], changed: bool) -> Summary:
    kept_in_group = Counter(image.group for image in contents.images.values() if image.status == "kept")
    rows: dict[str, Counter[str]] = {source: Counter() for source in contents.settings.sources}
    for image_id, origins in contents.origins_by_image().items():
        image = contents.images[image_id]
        if image.in_use:
            grouped = image.status == "kept" and kept_in_group[image.group] > 1
            rows[origins[0].source].update({"images": 1, image.status: 1, "grouped": int(grouped)})
    if len(rows) > 1:
        rows["(all)"] = sum(rows.values(), Counter())
    notes = [*notes, "grouped: kept, but shows the same subject as another, so the two always share a part"]
    notes += waiting_notes(list(contents.images.values()))
    notes += finding_notes([finding for finding in contents.findings if finding.kind == "label_conflict"])
    return Summary(
        title=title_for("Deduplicated", store.root, contents, changed),
        table={
            name: {column: row[column] for column in ("images", "kept", "duplicate", "grouped")}
            for name, row in rows.items()
        },
        notes=notes,
        next_command=["curate", "split", str(store.root)],
    )
