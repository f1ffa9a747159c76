"""`predict`: photos in; boxes with disease and stage out, as drawn images and JSON or as LabelMe files."""

import shutil
from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

import numpy as np
import PIL.Image

from leafcurate.augment.sheet import draw_objects
from leafcurate.converters import labelme
from leafcurate.converters.sensor_table import read_sensor_table
from leafcurate.converters.source import Source
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.merge import sensors
from leafcurate.curation.store import Contents
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import Network, detect
from leafcurate.files.images import Photo, encode_jpeg
from leafcurate.files.text import write_json
from leafcurate.parallel.executors import thread_pool
from leafcurate.parallel.pool import map_shards
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.records import STAGES, Image, Origin
from leafcurate.schemas.settings import Settings
from leafcurate.schemas.summary import Cell, Summary

FORMATS = ("json", "labelme")
RESULTS = "predictions.json"
_DRAWN_SIDE = 1600


def find_photos(locations: Sequence[Path]) -> dict[str, Path]:
    """Each photo by the name that it gets in the output, without its suffix. No two share one."""
    photos: dict[str, Path] = {}
    taken = set()
    for location in locations:
        if not location.exists():
            raise FileError(location, "no such photo or folder")
        for name, path in _photos_at(location, len(locations) > 1).items():
            stem = name.removesuffix(path.suffix)
            numbered = chain([stem], (f"{stem}-{number}" for number in count(2)))
            free = next(own for own in numbered if own.casefold() not in taken)
            taken.add(free.casefold())
            photos[free] = path
    if not photos:
        raise UsageError("name at least one photo or folder")
    return photos


def _photos_at(location: Path, name_folder: bool) -> dict[str, Path]:
    if not location.is_dir():
        return {location.name: location}
    source = Source(location.resolve(), location.name)
    if not source.images:
        raise FileError(location, "holds no photo")
    prefix = f"{location.resolve().name}/" if name_folder else ""
    return {prefix + name: location / name for name in source.images}


def check_photos(paths: Sequence[Path]) -> list[Image]:
    images = []
    for path in paths:
        try:
            photo = Photo.open(path)
            photo.decode(1, grey=True)
            width, height = photo.size
            plain = photo.plain and photo.suffix == path.suffix
            images.append(
                Image(id="", file=str(path), width=width, height=height, plain=plain, captured=photo.captured)
            )
        except FileError as error:
            images.append(Image(id="", status="unreadable", reason=error.cause))
    return images


def predict_into(out: Path, network: Network, photos: dict[str, Path], format_name: str, table: Path | None) -> Summary:
    config, paths = network.config, [path.resolve() for path in photos.values()]
    images = dict(zip(photos, map_shards(check_photos, paths, "Reading photos"), strict=True))
    faults = [FileError(photos[name], image.reason or "") for name, image in images.items() if not image.readable]
    if len(faults) == len(images):
        raise faults[0]
    origins = [Origin(source="", path=path.as_posix(), image=name) for name, path in zip(photos, paths, strict=True)]
    notes = _join_sensors(config, images, origins, table) if table else []
    examples = [
        Example(origin.image, image.file, image.size, image.plain, [], origin.sensors)
        for origin, image in zip(origins, images.values(), strict=True)
        if image.file
    ]
    with thread_pool() as threads:
        writes = []
        for example, found in zip(examples, detect(network, examples, "Predicting"), strict=True):
            example.objects = found.confident(config.confidence).to_objects(config)
            (out / example.id).parent.mkdir(parents=True, exist_ok=True)
            writes.append(threads.submit(_write_labelme if format_name == "labelme" else _write_drawn, out, example))
        for write in writes:
            write.result()
    if format_name == "json":
        results = [_described(photos[example.id], example) for example in examples]
        write_json(out / RESULTS, results + [{"path": f.file, "error": f.cause} for f in faults], indent=2)
    return _summarise(out, config, examples, [*notes, *(f"Not read: {fault}" for fault in faults)], format_name)


def _join_sensors(config: ModelConfig, images: dict[str, Image], origins: list[Origin], file: Path) -> list[str]:
    wanted = [sensor.name for sensor in config.sensors]
    table = read_sensor_table(file, wanted)
    if not wanted:
        raise FileError(file, "cannot be used: the model was trained without sensor readings")
    missing = sorted(set(wanted) - {reading.name for row in table.rows for reading in row.readings})
    if len(missing) == len(wanted):
        raise FileError(file, f"has none of the model's readings: {', '.join(wanted)}")
    joined = sensors.join(Contents(images, origins, [], [], [], Settings(), 0), table, [""])
    return [joined, f"{file.name} has no {', '.join(missing)}: taken as missing"] if missing else [joined]


def _described(path: Path, example: Example) -> dict[str, object]:
    objects = [
        {name: getattr(item, name) for name in ("label", "stage", "confidence", "box")} for item in example.objects
    ]
    return {"path": str(path), "width": example.size[0], "height": example.size[1], "objects": objects}


def _write_drawn(out: Path, example: Example) -> None:
    picture = PIL.Image.fromarray(example.pixels(_DRAWN_SIDE))
    draw_objects(picture, example.objects, picture.width / example.size[0], with_confidence=True)
    (out / f"{example.id}.jpg").write_bytes(encode_jpeg(np.asarray(picture)))


def _write_labelme(out: Path, example: Example) -> None:
    suffix = Path(example.file).suffix
    if suffix.lower() in (".jpg", ".jpeg", ".png"):
        photo = shutil.copyfile(example.file, out / f"{example.id}{suffix}")  # with its capture time
    else:
        photo = out / f"{example.id}.jpg"
        photo.write_bytes(encode_jpeg(example.pixels(None)))
    if example.objects:  # a file without shapes would say that someone had looked and found nothing
        write_json(out / f"{example.id}.json", labelme.document(photo.name, example.size, example.objects), indent=2)


def _summarise(out: Path, config: ModelConfig, examples: list[Example], notes: list[str], format_name: str) -> Summary:
    counts = Counter((item.label, item.stage) for example in examples for item in example.objects)
    stages = [stage for stage in STAGES if any(stage == own for _, own in counts)]
    table: dict[str, dict[str, Cell]] = {
        label: {
            "boxes": sum(n for (own, _), n in counts.items() if own == label),
            **{s: counts[label, s] for s in stages},
        }
        for label in sorted({label for label, _ in counts})
    }
    empty = sum(not example.objects for example in examples)
    notes = [f"At confidence {config.confidence:.2f}; nothing found in {empty:,} photos", *notes]
    if config.tile and any(max(example.size) > config.tile for example in examples):
        notes.append(f"Large photos were searched in tiles of {config.tile} px")
    if format_name == "labelme":
        notes.append("These boxes are model-labelled. Once merged, those that nobody edited train but never score")
    next_command = ["labelme", str(out)] if format_name == "labelme" else []
    return Summary(
        title=f"Predicted {len(examples):,} photos into {out}", table=table, notes=notes, next_command=next_command
    )
