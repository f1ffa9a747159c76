"""What every edit ends with: working out its effects, placing the images that came back, and saying what changed."""

import shlex
from collections import Counter
from typing import NamedTuple

from leafcurate.curation.notes import title_for, waiting_notes
from leafcurate.curation.resolve.annotations import after_placing, resolve_annotations
from leafcurate.curation.resolve.groups import by_group
from leafcurate.curation.store import Contents, Store
from leafcurate.schemas.records import Placement
from leafcurate.schemas.summary import Summary


class Before(NamedTuple):
    """The dataset as an edit found it."""

    kept: set[str]
    excluded: set[str]
    classes: Counter[str]

    @classmethod
    def of(cls, contents: Contents) -> "Before":
        images = contents.images.values()
        kept = {image.id for image in images if image.status == "kept"}
        return cls(kept, {image.id for image in images if image.status == "excluded"}, _images_by_class(contents))


def _images_by_class(contents: Contents) -> Counter[str]:
    return Counter(label for image in contents.images.values() if image.trainable for label in image.labels)


def finish(
    store: Store,
    contents: Contents,
    before: Before,
    command: list[str],
    placements: dict[str, Placement] | None = None,
) -> Summary:
    """Commit the edit. `placements` says where images were before they were excluded."""
    notes = resolve_annotations(contents)
    notes += place_returned(contents, before.excluded, placements or {})
    changed = store.commit(contents, " ".join(map(_quoted, command)))
    kept = {image.id for image in contents.images.values() if image.status == "kept"}
    gone, back = len(before.kept - kept), len(kept - before.kept)
    if gone or back:
        notes.insert(0, f"{gone:,} kept images went and {back:,} came back; {len(kept):,} are kept now")
    now = _images_by_class(contents)
    return Summary(
        title=title_for("Edited", store.root, contents, changed),
        table={
            label: {"images before": before.classes[label], "images now": now[label]}
            for label in sorted(before.classes | now)
            if before.classes[label] != now[label]
        },
        notes=notes + waiting_notes(list(contents.images.values())),
        next_command=["curate", "stats", str(store.root)],
    )


def _quoted(word: str) -> str:
    """For a shell. SQL is full of single quotes, which are easier to read inside double ones."""
    return f'"{word}"' if "'" in word and set(word).isdisjoint('"$`!\\') else shlex.quote(word)


def place_returned(contents: Contents, were_excluded: set[str], placements: dict[str, Placement]) -> list[str]:
    """Give a split to the images that are back in use: their group's, else their former one, else a new one."""
    plan = contents.settings.split
    if not plan:
        return []
    groups = by_group(image for image in contents.images.values() if image.in_use and not image.split_name)
    for members in groups.values():
        former = next((placements[image.id] for image in members if image.id in placements), None)
        if former:
            for image in members:
                image.placement = former
    unplaced = {image.id for members in groups.values() for image in members if not image.split_name}
    if not unplaced:
        return after_placing(contents) if groups else []
    if not unplaced <= were_excluded:  # newcomers must first be compared with the rest
        return [f"{len(unplaced):,} images have no split yet: `curate split` places them", *after_placing(contents)]
    from leafcurate.curation.split.command import assign  # with all of dedupe, which most edits can do without

    assign(contents, plan)
    return after_placing(contents)
