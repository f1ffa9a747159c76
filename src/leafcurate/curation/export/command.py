"""`export`: write the split, with the recipe's copies, in a trainer's format."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.converters.entries import Exported
from leafcurate.converters.formats import FORMATS
from leafcurate.converters.manifest import MANIFEST, Manifest
from leafcurate.converters.source import stem_of
from leafcurate.curation.examples.copies import CopyTask, save_donors
from leafcurate.curation.examples.splits import Splits, sensors_of, splits_of, with_stage_as_class
from leafcurate.curation.export.credits import CARD, card, credits_in
from leafcurate.curation.export.folder import files_in, replacing
from leafcurate.curation.export.images import Written, write_images
from leafcurate.curation.notes import waiting_notes
from leafcurate.curation.store import Contents, Store
from leafcurate.files.text import write_json
from leafcurate.parallel.pool import Workers, map_shards, warm_up
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import SPLITS, Origin
from leafcurate.schemas.summary import Summary

WRITABLE = [name for name, entry in FORMATS.items() if entry.write]
_NAME_LENGTH = 40
_LEAST_MAX_SIDE = 32


def check_format(format_name: str) -> None:
    if format_name not in WRITABLE:
        raise UsageError(f"cannot export as '{format_name}': use one of {', '.join(WRITABLE)}")


def export(
    store: Store,
    out: Path,
    format_name: str,
    fold: int | None,
    stage_classes: bool,
    max_side: int | None,
    workers: Workers,
) -> Summary:
    check_format(format_name)
    if max_side is not None and max_side < _LEAST_MAX_SIDE:
        raise UsageError(f"--max-side must be {_LEAST_MAX_SIDE} or more")
    warm_up(partial(write_images, out, None, out, None), store.head().images, workers)
    contents = store.read()
    parts, origins = splits_of(store, contents, fold), contents.origins_by_image()
    with replacing(out) as staging:
        for split in SPLITS:
            (staging / "images" / split).mkdir(parents=True)
        donors = save_donors(staging, parts["train"])
        work = partial(write_images, staging, contents.settings.recipe, donors, max_side)
        written = map_shards(
            work, _orders(contents, parts, origins), "Writing images", workers.sharing(store.root, staging)
        )
        donors.unlink()
        images = [_described(contents, image, origins[image.id]) for image in written]
        named = (
            [replace(image, objects=list(map(with_stage_as_class, image.objects))) for image in images]
            if stage_classes
            else images
        )
        classes = sorted({item.label for image in named for item in image.objects})
        write = FORMATS[format_name].write
        assert write
        write(staging, classes, named)
        manifest = Manifest(
            format=format_name,
            revision=contents.revision,
            fold=fold,
            stage_classes=stage_classes,
            recipe=contents.settings.recipe,
            classes=classes,
            credits=credits_in(contents, {image.id for image in images}),
            files=sorted([*files_in(staging), CARD]),
            images=images,
        )
        (staging / CARD).write_text(card(manifest), "utf-8")
        write_json(staging / MANIFEST, manifest)
    return _summarise(store, contents, out, manifest)


def _orders(contents: Contents, parts: Splits, origins: dict[str, list[Origin]]) -> list[CopyTask]:
    orders = []
    for split, examples in parts.items():
        augmented = split == "train" and contents.settings.recipe
        copies = recipe_from_dict(augmented).copies(examples) if augmented else [0] * len(examples)
        for example, count in zip(examples, copies, strict=True):
            stem = f"images/{split}/{readable_name(origins[example.id][0].path)}-{example.id[:16]}"
            orders.append(CopyTask(example, stem, count))
    return orders


def readable_name(path: str) -> str:
    """Short and legal everywhere; the id that follows it makes it unique."""
    stem = re.sub(r"-[0-9a-f]{16}$", "", stem_of(path).rpartition("___")[2])
    return re.sub(r"[^A-Za-z0-9]+", "_", stem)[:_NAME_LENGTH].strip("_") or "image"


def _described(contents: Contents, written: Written, origins: list[Origin]) -> Exported:
    image = contents.images[written.id]
    series, shot = next(((origin.series, origin.shot) for origin in origins if origin.series), (None, None))
    return Exported(
        path=written.path,
        id=image.id,
        split=next(split for split in SPLITS if written.path.startswith(f"images/{split}/")),
        width=written.size[0],
        height=written.size[1],
        objects=[replace(item, suggested_stage=None) if item.suggested_stage else item for item in written.objects],
        group=image.group,
        origins=sorted({place for origin in origins for place in origin.upstream or [origin.place]}),
        captured=image.captured,
        keys=sorted({key for origin in origins for key in origin.keys}),
        series=series,
        shot=shot,
        sensors=sensors_of(origins),
        parents=written.parents,
        steps=written.steps,
    )


def _summarise(store: Store, contents: Contents, out: Path, manifest: Manifest) -> Summary:
    rows = {split: Counter[str]() for split in SPLITS}
    for image in manifest.images:
        rows[image.split].update(
            images=1, augmented=int(bool(image.parents)), boxes=len(image.objects), empty=int(not image.objects)
        )
    left_out = Counter(image.status for image in contents.images.values() if image.status != "kept")
    notes = [f"{len(manifest.classes)} classes"]
    notes += ["Left out: " + ", ".join(f"{count} {status}" for status, count in left_out.items())] if left_out else []
    notes += waiting_notes(list(contents.images.values()))
    if not contents.settings.split:
        notes.append(f"The dataset has no split, so every image is in train: `curate split {store.root}` makes one")
    return Summary(
        title=f"Exported {out} as {manifest.format} (from revision {contents.revision})",
        table={
            split: {column: row[column] for column in ("images", "augmented", "empty", "boxes")}
            for split, row in rows.items()
        },
        notes=notes,
        next_command=["curate", "train", str(out), "--model", "bsmamba", "--out", "RUN"],
    )
