"""Putting a source's origins into the dataset, in place of those that it had before."""

from collections import Counter

from leafcurate.curation.merge import sensors
from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.records import Origin


def replace_origins(contents: Contents, name: str, origins: list[Origin], merged_at: int) -> Counter[str]:
    """Return how many files are new, changed, replaced and gone."""
    earlier = {(origin.path, origin.image): origin for origin in contents.origins if origin.source == name}
    by_image = {origin.image: origin for origin in earlier.values()}
    changes = Counter[str]()
    for origin in origins:
        before = earlier.pop((origin.path, origin.image), None)
        before_or_renamed = before or by_image.get(origin.image)
        origin.merged_at = merged_at
        if before_or_renamed:
            _carry_over(before_or_renamed, origin)
        if before is None:
            changes["new"] += 1
        elif not _same_annotations(before, origin):
            changes["changed"] += 1

    paths, images = {origin.path for origin in origins}, {origin.image for origin in origins}
    # The others were renamed, or were broken files that are since mended or removed.
    gone = [old for old in earlier.values() if old.image not in images and contents.images[old.image].readable]
    for old in gone:
        if old.excluded == REPLACED:
            continue
        if old.path in paths and not old.corrected:
            old.excluded = REPLACED
            changes["replaced"] += 1
        else:
            changes["gone from the source but kept"] += 1
    contents.origins = [origin for origin in contents.origins if origin.source != name] + origins + gone
    return changes


def _carry_over(before: Origin, now: Origin) -> None:
    sensors.carry_over(before, now)
    # Exporting again writes a correction into the manifest, after which it no longer looks like one.
    now.corrected |= before.corrected and now.upstream_id is not None
    if _same_annotations(before, now):
        now.merged_at = before.merged_at


def _same_annotations(first: Origin, second: Origin) -> bool:
    fields = ("annotation", "objects", "image_label", "excluded")
    return all(getattr(first, field) == getattr(second, field) for field in fields)
