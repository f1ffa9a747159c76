"""What `export` tells the user, and what its card says beside the counts."""

import posixpath
from collections import Counter
from pathlib import Path

from leafcurate.converters.manifest import IN_CLASS_FOLDERS, MANIFEST, Manifest
from leafcurate.curation.export.layouts import FOR_DETECTORS, TRAIN_LIST
from leafcurate.curation.export.rows import classes_in
from leafcurate.curation.notes import waiting_notes
from leafcurate.curation.store import Contents, Store
from leafcurate.files.shell import command_line
from leafcurate.schemas.records import SPLITS
from leafcurate.schemas.summary import Summary


def facts_of(manifest: Manifest, mix: str | None) -> list[str]:
    originals = [row for row in manifest.images if not row.parents]
    facts = []
    pieces = [row for row in originals if row.cut_from]
    if pieces:
        kind = f"tiles of {manifest.tile} px" if manifest.tile else "crops, one for each object,"
        photos = len({row.cut_from for row in pieces})
        facts.append(f"{len(pieces):,} {kind} were cut from {photos:,} photos, and are in their photo's split")
    if manifest.leaking:
        facts.append(
            f"{len(manifest.leaking):,} photos are left out, such as {manifest.leaking[0]}: as written here, "
            f"they were found to match held-out ones. {MANIFEST} lists them as 'leaking'"
        )
    by_model = Counter(row.split for row in originals for item in row.objects if item.provenance == "model")
    if by_model:
        counts = ", ".join(f"{by_model[split]:,} in {split}" for split in SPLITS if by_model[split])
        facts.append(
            f"Model-labelled boxes, which nobody has checked and no score should count: {counts}. "
            f"They have the provenance 'model' in {MANIFEST}"
        )
    if mix:
        facts.append(mix + _how_the_mix_is_given(manifest))
    return facts


def _how_the_mix_is_given(manifest: Manifest) -> str:
    if all(row.repeats == 1 for row in manifest.images):
        return ""
    if manifest.format in FOR_DETECTORS:
        return f". {TRAIN_LIST} names each image as often as that takes"
    return ". The column 'repeats' says how often to show each image for that"


def summarise(store: Store, contents: Contents, out: Path, manifest: Manifest, notes: list[str]) -> Summary:
    notes = [f"{len(manifest.classes)} classes", *notes]
    left_out = Counter(image.status for image in contents.images.values() if image.status != "kept")
    if left_out:
        notes.append("Left out: " + ", ".join(f"{count} {status}" for status, count in left_out.items()))
    exported = {row.id for row in manifest.images if row.image_label}
    notes += waiting_notes([image for image in contents.images.values() if image.id not in exported])
    if manifest.format in IN_CLASS_FOLDERS:
        notes += _class_folder_notes(contents, manifest)
    split_command = command_line("curate", "split", store.root)
    if not contents.settings.split:
        notes.append(f"The dataset has no split, so every image is in train: `{split_command}` makes one")
    elif not manifest.dedupe_rules:
        notes.append(f"An earlier version made this split, and may have missed leaks: `{split_command}` mends it")
    return Summary(
        title=f"Exported {out} as {manifest.format} (from revision {contents.revision})",
        table={split: _counts(manifest, split) for split in SPLITS},
        notes=notes,
        next_command=["curate", "train", str(out), "--out", "RUN"] if manifest.format in FOR_DETECTORS else [],
    )


def _counts(manifest: Manifest, split: str) -> dict[str, int]:
    rows = [row for row in manifest.images if row.split == split]
    if manifest.format in IN_CLASS_FOLDERS:
        return {"images": len(rows), "classes": len({posixpath.dirname(row.path) for row in rows})}
    return {
        "images": len(rows),
        "augmented": sum(bool(row.parents) for row in rows),
        "empty": sum(not classes_in(row) for row in rows),
        "boxes": sum(len(row.objects) for row in rows),
    }


def _class_folder_notes(contents: Contents, manifest: Manifest) -> list[str]:
    notes = []
    used = {posixpath.dirname(row.path) for row in manifest.images}
    empty = [folder for folder in manifest.folders if "/" in folder and folder not in used]
    if empty:
        notes.append(
            f"{len(empty)} class folders are empty, such as {empty[0]}, so that every split numbers its classes alike. "
            "Give torchvision's ImageFolder allow_empty=True"
        )
    if contents.settings.recipe:
        notes.append("The recipe is not applied: its mosaics and pasted leaves would put several classes in one image")
    return notes
