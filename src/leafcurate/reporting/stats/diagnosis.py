"""What a researcher should know of each source before trusting a score on it, in plain words."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from leafcurate.curation.resolve.edits import main_origin
from leafcurate.curation.resolve.fates import Fate
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers
from leafcurate.reporting.stats.background import score_background
from leafcurate.reporting.stats.counts import Diagnosis, relative_side
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import Match
from leafcurate.schemas.settings import SourceFacts

_NEARLY_ALL = 0.9  # settings and lesions are measured, and a few in any source are misjudged
# The median side of a box, as a share of the photo. Leaves in field photos have about 0.2 to 0.7, and spots under 0.1.
_LESION_SIDE = 0.1
_LEAF_SIDE = 0.2
_AUGMENTED_SHARE = 0.1  # photos scraped from the web hold a few percent of flipped copies by accident
_MOSTLY = 0.5
_SOME_COPIES = 0.05
_TURNED_DEGREES = 3  # aligning a plain copy errs by less
_LABELS_NAMED = 6


def diagnose(
    store: Store, contents: Contents, fates: dict[str, list[Fate]], workers: Workers
) -> dict[str, list[Diagnosis]]:
    """`fates` holds the files to judge, by source."""
    in_use = {source: [fate for fate in own if fate.status in ("kept", "duplicate")] for source, own in fates.items()}
    labels = {source: {label for fate in own for label in fate.origin.labels} for source, own in in_use.items()}
    altered, kept_from = _flipped_or_turned(contents), _sources_of_kept_files(contents)
    diagnoses = {}
    for source, files in in_use.items():
        if not files:
            diagnoses[source] = [Diagnosis("unused", "None of its files is in use.")]
            continue
        elsewhere = [own for other, own in labels.items() if other != source and own]
        found = [
            _setting(files),
            _box_kind(files, contents.settings.facts.get(source)),
            _held_back(source, files, contents),
            _augmentation(fates[source], altered),
            _copies_of_others(source, files, kept_from),
            _own_classes(labels[source], elsewhere),
            _background(store, files, workers),
        ]
        diagnoses[source] = [diagnosis for diagnosis in found if diagnosis]
    return diagnoses


def _setting(files: Sequence[Fate]) -> Diagnosis:
    lab_share = sum(fate.image.setting == "lab" for fate in files) / len(files)
    if lab_share >= _NEARLY_ALL:
        return Diagnosis("lab", "Lab photos: one leaf on a plain ground. A score on them says little about the field.")
    if 1 - lab_share >= _NEARLY_ALL:
        return Diagnosis("field", "Field photos.")
    return Diagnosis("mixed_settings", f"Mixed photos: {lab_share:.0%} lab and {1 - lab_share:.0%} field.")


def _box_kind(files: Sequence[Fate], facts: SourceFacts | None) -> Diagnosis | None:
    boxes = [(item, fate.image.size) for fate in files for item in fate.origin.objects]
    if not boxes:
        return None
    if sum(item.provenance == "model" for item, _ in boxes) >= _MOSTLY * len(boxes):
        return Diagnosis("model_boxes", "Its boxes are model-labelled, not drawn.")
    sides = [relative_side(item, size) for item, size in boxes if not item.automatic]
    if len(sides) < _MOSTLY * len(boxes):
        return Diagnosis("automatic_boxes", "Its boxes were placed automatically around whole leaves, not drawn.")
    # What `merge` was told, or measured on lab photos, is surer than a guess from the size.
    lesion_share = sum(item.lesion for item, _ in boxes) / len(sides)
    if lesion_share >= _NEARLY_ALL:
        return Diagnosis("lesion_boxes", "Its boxes mark lesions.")
    if lesion_share > 1 - _NEARLY_ALL:
        return Diagnosis("mixed_boxes", f"{lesion_share:.0%} of its drawn boxes mark lesions, and the others leaves.")
    if facts and facts.options.get("--boxes") == ["leaf"]:
        return Diagnosis("leaf_boxes", "Its boxes mark whole leaves.")
    side = statistics.median(sides)
    size = f"the median box is {side:.0%} of the photo's side"
    if side < _LESION_SIDE:
        return Diagnosis("lesion_boxes", f"By their size, its boxes mark lesions: {size}.")
    if side >= _LEAF_SIDE:
        return Diagnosis("leaf_boxes", f"By their size, its boxes mark whole leaves or fruits: {size}.")
    return Diagnosis("unclear_boxes", f"Its boxes may mark small leaves or large lesions: {size}.")


def _held_back(source: str, files: Sequence[Fate], contents: Contents) -> Diagnosis | None:
    if not any(fate.image.annotation == "held_back" for fate in files):
        return None
    causes = [found.cause for found in contents.findings if (found.kind, found.source) == ("held_back", source)]
    return Diagnosis("held_back", f"Held back from exports: {'; '.join(causes)}.") if causes else None


def _flipped_or_turned(contents: Contents) -> set[str]:
    """The duplicates that are flipped or turned against the image kept in their place."""
    altered = set()
    for match in contents.matches:
        for copy, original in ((match.first, match.second), (match.second, match.first)):
            if contents.images[copy].duplicate_of == original and not _is_upright(match):
                altered.add(copy)
    return altered


def _is_upright(match: Match) -> bool:
    xx, xy, _, yx, yy, _ = match.transform
    mirrored = xx * yy < xy * yx
    return not mirrored and abs(math.degrees(math.atan2(yx - xy, xx + yy))) < _TURNED_DEGREES


def _augmentation(files: Sequence[Fate], altered: set[str]) -> Diagnosis | None:
    own_images = {fate.image.id for fate in files}
    named_photos, copies = set(), 0
    for origin, image, _, _ in files:
        # Roboflow's augmented files carry the name of the photo that they were made from.
        name = next((key.value for key in origin.keys if key.name == "photo"), None)
        made_here = image.id in altered and image.duplicate_of in own_images
        if origin.parents or origin.copy_of or made_here or name in named_photos:
            copies += 1
        elif name:
            named_photos.add(name)
    if copies < _AUGMENTED_SHARE * len(files):
        return None
    return Diagnosis(
        "augmented", f"Already augmented: {copies:,} of its {len(files):,} files are altered copies of its own photos."
    )


def _sources_of_kept_files(contents: Contents) -> dict[str, str]:
    origins = contents.origins_by_image()
    return {image_id: main_origin(contents.images[image_id], own).source for image_id, own in origins.items()}


def _copies_of_others(source: str, files: Sequence[Fate], kept_from: dict[str, str]) -> Diagnosis | None:
    keepers = Counter(kept_from[fate.image.duplicate_of or fate.image.id] for fate in files)
    del keepers[source]
    share = keepers.total() / len(files)
    if share < _SOME_COPIES:
        return None
    facts = (
        f"{keepers.total():,} of its {len(files):,} files show photos that are kept from {', '.join(sorted(keepers))}"
    )
    if share > _MOSTLY:
        return Diagnosis("mostly_copies", f"Mostly copies of another source: {facts}.")
    return Diagnosis("some_copies", f"It overlaps another source: {facts}.")


def _own_classes(labels: set[str], elsewhere: list[set[str]]) -> Diagnosis | None:
    own = sorted(labels.difference(*elsewhere))
    if not (own and elsewhere):
        return None
    message = f"Classes found nowhere else, which a model may learn by this source's look: {_named(own)}."
    return Diagnosis("own_classes", message, own)


def _background(store: Store, files: Sequence[Fate], workers: Workers) -> Diagnosis | None:
    try:
        score = score_background(store, files, workers)
    except FileError as error:  # the counts need no pixels, and are still wanted
        return Diagnosis("unmeasured", f"Its backgrounds were not measured. {error}.")
    if score is None:
        return None
    facts = (
        f"the corners alone name the class of {score.accuracy:.0%} of photos, "
        f"where chance among {score.classes} classes gives {score.chance:.0%}"
    )
    if not score.given_away:
        return Diagnosis("neutral_background", f"The background predicts no class well: {facts}.")
    message = f"The background predicts {_named(score.given_away)}: {facts}."
    return Diagnosis("background_bias", message, score.given_away)


def _named(labels: list[str]) -> str:
    unnamed = len(labels) - _LABELS_NAMED
    return ", ".join(labels[:_LABELS_NAMED]) + (f" and {unnamed} more" if unnamed > 0 else "")
