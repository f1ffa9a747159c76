"""Each written image as a row of the manifest, with all that the dataset knows of its photo."""

import re
from collections import defaultdict

from msgspec.structs import replace

from leafcurate.converters.entries import Exported
from leafcurate.converters.source import stem_of
from leafcurate.curation.examples.splits import sensors_of, with_stage_as_class
from leafcurate.curation.export.images import Written
from leafcurate.curation.resolve.edits import main_origin, origins_in_force
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import GroupKey, Origin, Place, Split

_NAME_LENGTH = 40
_PLANT_KEYS = ("plot", "tree", "plant")


def readable_name(path: str) -> str:
    """Short and legal everywhere; the id that follows it makes it unique."""
    stem = re.sub(r"-[0-9a-f]{16}$", "", stem_of(path).rpartition("___")[2])
    return re.sub(r"[^A-Za-z0-9]+", "_", stem)[:_NAME_LENGTH].strip("_") or "image"


class Describer:
    def __init__(self, contents: Contents) -> None:
        self._images, self._origins = contents.images, origins_in_force(contents)
        self._copies: dict[str, list[Origin]] = defaultdict(list)
        for image in contents.images.values():
            if image.duplicate_of:
                self._copies[image.duplicate_of] += self._origins[image.id]

    def origins(self, photo: str) -> list[Origin]:
        """The one that stands for the photo comes first."""
        origins = self._origins[photo]
        if len(origins) == 1:
            return origins
        main = main_origin(self._images[photo], origins)
        return [main, *(origin for origin in origins if origin is not main and not origin.excluded)]

    def sources(self, photos: set[str]) -> set[str]:
        """Those that gave these photos, or their boxes."""
        with_boxes = (self._images[photo].boxes_from for photo in photos)
        with_files = {origin.source for photo in photos for origin in self.origins(photo)}
        return with_files | {place.source for place in with_boxes if place}

    def name(self, photo: str) -> str:
        return f"{readable_name(self.origins(photo)[0].path)}-{photo[:16]}"

    def row(self, written: Written, split: Split, repeats: int) -> Exported:
        image, origins = self._images[written.photo], self.origins(written.photo)
        in_series = next((origin for origin in origins if origin.series), origins[0])
        return Exported(
            path=written.path,
            id=written.id,
            split=split,
            width=written.size[0],
            height=written.size[1],
            objects=[replace(item, suggested_stage=None) if item.suggested_stage else item for item in written.objects],
            group=image.group,
            origins=_places([*origins, *self._copies.get(image.id, [])]),
            captured=image.captured,
            keys=_keys(origins),
            series=in_series.series,
            shot=in_series.shot,
            sensors=sensors_of(origins),
            parents=written.parents,
            steps=written.steps,
            setting=image.setting,
            image_label=None if image.fully_labelled else image.image_label,
            cut_from=image.id if written.id != image.id else None,
            window=written.window,
            repeats=repeats,
        )


def _places(origins: list[Origin]) -> list[Place]:
    places = (place for origin in origins if not origin.excluded for place in origin.upstream or [origin.place])
    return list(dict.fromkeys(places))


def _keys(origins: list[Origin]) -> list[GroupKey]:
    """Plot and tree come from one origin: one source's plot with another's tree would name some other tree."""
    plants = ([key for key in origin.keys if key.name in _PLANT_KEYS] for origin in origins)
    others = {key for origin in origins for key in origin.keys if key.name not in _PLANT_KEYS}
    return sorted({*others, *next(filter(None, plants), [])})


def with_stages_as_classes(rows: list[Exported]) -> list[Exported]:
    return [replace(row, objects=list(map(with_stage_as_class, row.objects))) for row in rows]


def classes_in(row: Exported) -> set[str]:
    return {row.image_label} if row.image_label else {item.label for item in row.objects}
