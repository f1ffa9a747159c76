"""`dedupe`: mark copies, and group shots of one subject."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from leafcurate.curation.dedupe.candidates import MOST_IMAGES
from leafcurate.curation.dedupe.fingerprints import Array, fingerprint_views
from leafcurate.curation.dedupe.search import Search
from leafcurate.curation.dedupe.verdict import Shot, side_to_compare_at
from leafcurate.curation.notes import finding_notes, title_for, waiting_notes
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.components import connected_groups
from leafcurate.curation.resolve.duplicates import both_ways, move_of
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers, warm_up
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Match, Origin
from leafcurate.schemas.summary import Summary

RULES = 1  # raise it when the comparison changes, and every dataset is compared again
_CACHE = "cache/fingerprints-2"  # a change to the fingerprints takes a new name
# More images than this, each a copy of the next, are a video. Seeking the fewest frames to keep would take many rounds.
_MOST_COPIES = 64

_KnownPair = tuple[str, str, Array]  # two ids, and the move between their unit squares


def dedupe(store: Store, workers: Workers) -> Summary:
    with store.locked():
        if not (store.root / _CACHE).exists():
            warm_up(fingerprint_views, store.head().images, workers)
            for outdated in store.root.glob("cache/fingerprints-*"):
                shutil.rmtree(outdated, ignore_errors=True)
        contents = store.read()
        notes = find_matches(store, contents, workers)
        changed = store.commit(contents, "dedupe")
    return _summarise(store, contents, notes, changed)


def needs_comparing(store: Store, contents: Contents) -> bool:
    if contents.settings.dedupe_rules < RULES or uncompared(contents):
        return True
    return bool(_compared_too_small(store, contents))


def find_matches(store: Store, contents: Contents, workers: Workers, *, save_cache: bool = True) -> list[str]:
    """Compare the images that have not been compared yet with all the others, and put the result in force."""
    if not needs_comparing(store, contents):
        return []
    if contents.settings.dedupe_rules < RULES:
        _forget_comparisons(contents)
    shots = _shots(store, contents, sorted(_comparable(contents, contents.origins)))
    if len(shots) > MOST_IMAGES:
        raise FileError(store.root, f"has {len(shots):,} images, and dedupe compares {MOST_IMAGES:,} at most")
    search = Search(list(shots.values()), store.root / _CACHE, workers.sharing(store.root), save_cache=save_cache)
    is_new = [not contents.images[image_id].compared for image_id in shots]
    for image in contents.images.values():
        image.compared = image.id in shots  # one that sat this out must meet the newcomers if it comes back

    doubted = _compared_too_small(store, contents)
    for match in doubted:
        match.kind, match.wider_view = "subject", 0
    _add(contents, search.compare((match.first, match.second, move_of(match)) for match in doubted))
    _add(contents, search.matches_of(is_new) if any(is_new) else [])
    notes = resolve_annotations(contents)

    tried: set[tuple[str, str]] = set()
    while True:
        pairs = {
            (kept, original): (kept, original, move)
            for kept, original, move in _copies_of_duplicates(contents, search)
            if (kept, original) not in tried
        }
        tried |= pairs.keys()
        found = search.compare(pairs.values())
        if not found:
            return notes
        _add(contents, found)
        notes += resolve_annotations(contents)


def _forget_comparisons(contents: Contents) -> None:
    contents.settings.dedupe_rules = RULES
    contents.matches = []
    for image in contents.images.values():
        image.compared = False


def _shots(store: Store, contents: Contents, ids: list[str]) -> dict[str, Shot]:
    """Each image with every box that a source drew on it, or that is in force there."""
    objects = {image_id: list(contents.images[image_id].objects) for image_id in ids}
    for origin in contents.origins:
        if origin.image in objects and origin.objects is not contents.images[origin.image].objects:
            objects[origin.image] += origin.objects
    images = [contents.images[image_id] for image_id in ids]
    shots = {}
    for image, file in zip(images, store.files_of(images), strict=True):
        boxes = [item.box for item in objects[image.id]]
        shots[image.id] = Shot(image.id, file, boxes, image.captured)
    return shots


def _compared_too_small(store: Store, contents: Contents) -> list[Match]:
    """Copies that have since been given boxes too small to show at the size at which they were compared."""
    copies = [match for match in contents.matches if match.kind == "copy"]
    paired = {image_id for match in copies for image_id in (match.first, match.second)}
    origins = (origin for origin in contents.origins if origin.image in paired)
    shots = _shots(store, contents, list(_comparable(contents, origins)))
    return [
        match
        for match in copies
        if match.first in shots
        and match.second in shots
        and side_to_compare_at(shots[match.first], shots[match.second], move_of(match)) > match.compared_side
    ]


def _add(contents: Contents, found: list[Match]) -> None:
    """A pair has one match, the latest."""
    by_pair = {frozenset((match.first, match.second)): match for match in (*contents.matches, *found)}
    contents.matches = list(by_pair.values())


def _copies_of_duplicates(contents: Contents, search: Search) -> Iterator[_KnownPair]:
    """A kept copy of a duplicate, and that duplicate's original, where the two have not been compared."""
    by_pair = {frozenset((match.first, match.second)): match for match in contents.matches}
    copies = [(match.first, match.second) for match in contents.matches if match.kind == "copy"]
    videos = (members for members in connected_groups(copies) if len(members) > _MOST_COPIES)
    frames = set(chain.from_iterable(videos))

    def move(start: str, end: str) -> Array:
        return next(way for first, _, way in both_ways(by_pair[frozenset((start, end))]) if first == start)

    for kept, duplicate in chain(copies, (pair[::-1] for pair in copies)):
        original = contents.images[duplicate].duplicate_of
        if contents.images[kept].status != "kept" or original is None or original == kept:
            continue
        if frozenset((kept, original)) in by_pair or frozenset((duplicate, original)) not in by_pair:
            continue
        if search.holds(kept, original) and (kept not in frames or search.look_identical(kept, original)):
            yield kept, original, move(duplicate, original) @ move(kept, duplicate)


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
    notes = [*notes, "grouped: kept, but shows the same subject as another, so the two always share a split"]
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
