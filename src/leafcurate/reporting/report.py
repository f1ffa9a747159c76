"""The page that describes a dataset, or anyone's folder: what is in it, what is not, and whether it leaks."""

import math
import random
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leafcurate.curation.audit.leaks import LEAK_KINDS, Audit, File
from leafcurate.curation.export.credits import UNSTATED, credits_by_source
from leafcurate.curation.notes import WHY_WAITING
from leafcurate.curation.resolve.groups import duplicate_sets
from leafcurate.curation.store import Contents, Store
from leafcurate.files.images import resize, shrunk
from leafcurate.reporting import rebuilding
from leafcurate.reporting.pages import Table, Tile, tile, write_page
from leafcurate.schemas import boxes
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.records import SPLITS, STAGES, Image, Object, Origin

_TILE_SIDE = 160
_GROUPS_SHOWN = 12
_COPIES_SHOWN = 3
_SAMPLES = 36
_SIZE_EDGES = (0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.7, 1)
_NO_PART = "not split"
_USED = "Used"


class _Photo(NamedTuple):
    image: Image
    origin: Origin
    part: str
    objects: list[Object]


def write_report(page: Path, data: Path, store: Store, contents: Contents, files: list[File], audit: Audit) -> None:
    """A dataset is described as it would be exported; other data, as it was published."""
    own, name, origins = data == store.root, data.resolve().name, contents.origins_by_image()
    if own:
        photos = [
            _Photo(i, origins[i.id][0], i.split_name or _NO_PART, i.objects)
            for i in contents.images.values()
            if i.trainable
        ]
    else:
        photos = [_Photo(contents.images[o.image], o, o.split or _NO_PART, o.objects) for o in contents.origins]
        photos = [photo for photo in photos if photo.image.readable]
    objects = [item for photo in photos for item in photo.objects]
    credits, file_counts = (
        credits_by_source(contents),
        Counter(o.source for o in contents.origins if o.excluded != REPLACED),
    )
    history = rebuilding.history_in_force(store, contents) if own else []
    elsewhere = [
        shlex.join(["curate", "merge", name, "--into", "leaves"]),
        "curate dedupe leaves",
        "curate split leaves",
    ]
    write_page(
        page,
        "report.html",
        title=name,
        own=own,
        subtitle=f"Revision {contents.revision}, as it would be exported before augmentation. " * own
        + f"Described by leafcurate {version('leafcurate')}.",
        headline={
            "files read": file_counts.total(),
            "photos used" if own else "readable": len(photos),
            "boxes": len(objects),
            "of them automatic": sum(item.automatic for item in objects),
            "classes": len({item.label for item in objects}),
        },
        audit=audit,
        sources=[
            [
                " / ".join(filter(None, (source, c.source))),
                c.authors or UNSTATED,
                c.licence or UNSTATED,
                file_counts[source],
            ]
            for source, own_credits in credits.items()
            for c in own_credits
        ],
        unlicensed=any(not credit.licence for own_credits in credits.values() for credit in own_credits),
        fates=_fates(contents),
        findings=_findings(audit, {file.path: str(file.origin.place) for file in files} if own else {}),
        by_part=_by_part(photos),
        sizes=_sizes(photos),
        compared=any(image.compared for image in contents.images.values()),
        commands=rebuilding.commands_for(contents, name) if own else elsewhere,
        caveats=rebuilding.caveats(contents, history),
        history=[[revision.number, revision.time, revision.command] for revision in history],
        **_galleries(store, contents, photos, files, audit),
    )


def _fates(contents: Contents) -> Table:
    """Every file is counted once."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    seen: set[str] = set()
    for origin in (origin for origin in contents.origins if origin.excluded != REPLACED):
        image = contents.images[origin.image]
        if not image.readable:
            fate = "Unreadable"
        elif origin.excluded or not image.in_use:
            fate = f"Excluded: {origin.excluded or image.reason}"
        elif image.id in seen or image.duplicate_of:
            fate = "Duplicate: " + ("an identical file" if image.id in seen else "a changed copy")
        else:
            fate = _USED if image.trainable else f"Waiting for review: {WHY_WAITING[image.annotation]}"
        seen |= set() if origin.excluded else {image.id}
        counts[fate][origin.source] += 1
    sources, order = list(contents.settings.sources), sorted(counts, key=lambda fate: (fate != _USED, fate))
    return ["Files", *sources, "all"], [[f, *(counts[f][s] for s in sources), counts[f].total()] for f in order]


def _findings(audit: Audit, names: dict[str, str]) -> list[list[Any]]:
    told = [finding for finding in audit.findings if finding.kind not in (*LEAK_KINDS, "duplicate")]
    counts, examples = Counter(f.kind for f in told), {f.kind: f for f in reversed(told)}
    return [
        [
            kind.replace("_", " "),
            ": ".join([*(names.get(path, path) for path in examples[kind].paths[:1]), examples[kind].message]),
            count,
        ]
        for kind, count in counts.items()
    ]


def _by_part(photos: list[_Photo]) -> list[Table]:
    order: dict[str, int] = {name: index for index, name in enumerate((*SPLITS, *STAGES))}
    parts = sorted({photo.part for photo in photos}, key=lambda part: (order.get(part, 9), len(part), part))

    def table(title: str, keys: Callable[[_Photo], Iterable[str]]) -> Table:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for photo in photos:
            for key in keys(photo):
                counts[key][photo.part] += 1
        counts = dict(sorted(counts.items(), key=lambda row: (order.get(row[0], 9), row[0])))
        counts["all"] = sum(counts.values(), Counter())
        return [title, *parts, "all"], [[key, *(row[p] for p in parts), row.total()] for key, row in counts.items()]

    return [
        table("Photos by source", lambda photo: [photo.origin.source]),
        table("Boxes by stage", lambda photo: (item.stage or "none stated" for item in photo.objects)),
        table("Boxes by class", lambda photo: (item.label for item in photo.objects)),
    ]


def _sizes(photos: list[_Photo]) -> list[tuple[str, str, int, float]]:
    sides = [math.sqrt(boxes.area(item.box)) / max(photo.image.size) for photo in photos for item in photo.objects]
    counts = np.histogram(np.minimum(sides, 1), _SIZE_EDGES)[0].tolist()
    return [
        (f"{100 * low:g} to {100 * high:g}%", f"{640 * low:.0f} to {640 * high:.0f}", count, count / max(*counts, 1))
        for low, high, count in zip(_SIZE_EDGES, _SIZE_EDGES[1:], counts, strict=False)
    ]


def _galleries(
    store: Store, contents: Contents, photos: list[_Photo], files: list[File], audit: Audit
) -> dict[str, Any]:
    origins = contents.origins_by_image()

    def shown(origin: Origin, objects: list[Object], part: str | None = None) -> Tile:
        [file] = store.files_of([contents.images[origin.image]])
        pixels = resize(file.decode(_TILE_SIDE), shrunk(file.size, _TILE_SIDE))
        name = origin.path.rpartition("/")[2]
        name = name if len(name) <= 40 else f"{name[:22]}…{name[-16:]}"
        labels = [origin.image_label] if origin.image_label and not objects else []
        return tile(pixels, file.size, objects, " · ".join(filter(None, (*labels, part, origin.source, name))))

    def differing(family: list[Image]) -> list[Origin]:
        stating = [origin for image in family for origin in origins[image.id] if origin.labels]
        by_labels = list({frozenset(origin.labels): origin for origin in reversed(stating)}.values())
        return (by_labels if len(by_labels) > 1 else stating)[:_COPIES_SHOWN]

    def in_each_part(paths: list[str]) -> list[Tile]:
        by_part = {file_at[path].part: file_at[path] for path in reversed(paths)}
        return [shown(file.origin, [], part) for part, file in sorted(by_part.items(), key=str)]

    file_at, groups = {file.path: file for file in files}, duplicate_sets(contents)
    leaks = [finding for finding in audit.findings if finding.kind in LEAK_KINDS]
    copied, conflicting = [g for g in groups if len(g) > 1], [g for g in groups if g[0].annotation == "conflict"]
    return {
        "leak_count": len(leaks),
        "leaks": [in_each_part(leak.paths) for leak in leaks[:: len(leaks) // _GROUPS_SHOWN or 1][:_GROUPS_SHOWN]],
        "duplicate_count": len(copied),
        "duplicates": [[shown(origins[i.id][0], []) for i in g[:_COPIES_SHOWN]] for g in copied[:_GROUPS_SHOWN]],
        "conflict_count": len(conflicting),
        "conflicts": [[shown(origin, origin.objects) for origin in differing(g)] for g in conflicting[:_GROUPS_SHOWN]],
        "samples": [shown(photo.origin, photo.objects, photo.part) for photo in _samples(photos)],
    }


def _samples(photos: list[_Photo]) -> list[_Photo]:
    by_label = defaultdict(list)
    for photo in random.Random(0).sample(photos, len(photos)):
        for label in {item.label for item in photo.objects}:
            by_label[label].append(photo)
    each = max(_SAMPLES // max(len(by_label), 1), 1)
    return list({photo.image.id: photo for label in sorted(by_label) for photo in by_label[label][:each]}.values())
