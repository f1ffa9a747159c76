"""From photos paired with mask files to entries: decode the masks, and give each of their values a class."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from leafcurate.converters.class_names import ClassNames, is_background, is_known_class, nearest_names
from leafcurate.converters.entries import Entry, Shape
from leafcurate.converters.masks import WHITE, Region, Value, has_white_background, regions_of, value_of
from leafcurate.converters.source import Source
from leafcurate.files.images import Photo
from leafcurate.parallel.pool import map_shards
from leafcurate.schemas.errors import FileError

ONLY_CLASS = "foreground"  # the class of a binary mask that nothing names
_MASKS_CONSULTED = 9
_VOC_OUTLINE = (224, 224, 192)  # drawn around each object. Its index is 255
_LEAST_GREY_LEVEL = 32  # a smaller value is an index, as nobody could see it
_MOST_MIXED_SHARE = 0.05  # of masks with several values, in a set that has one class for each photo


class MaskPair(NamedTuple):
    entry: Entry
    mask: str
    class_name: str | None = None  # the photo's or the mask's, as a folder or a table gives it
    instances: bool = False  # its values number the objects, and are no classes


class _Decoded(NamedTuple):
    size: tuple[int, int]
    regions: list[Region]
    fault: str | None = None


class _Palette:
    """What the values of a set's masks have in common."""

    def __init__(self, masks: Sequence[_Decoded]) -> None:
        drawn = {region.value for mask in masks for region in mask.regions}
        indexed = any(isinstance(value, int) and value < _LEAST_GREY_LEVEL for value in drawn)
        self._outline = {_VOC_OUTLINE, WHITE} if indexed else {_VOC_OUTLINE}
        classes = [self.classes_in(mask) for mask in masks]
        self.used = set[Value]().union(*classes)
        self.one_value_each = sum(len(found) > 1 for found in classes) <= _MOST_MIXED_SHARE * len(masks)
        self.binary = len(self.used) == 1 or (self.one_value_each and self.used == {1, WHITE})

    def classes_in(self, mask: _Decoded) -> set[Value]:
        """White among indices is VOC's outline. Alone in its mask, it is a binary mask's foreground."""
        drawn = {region.value for region in mask.regions}
        return drawn - self._outline or drawn


def add_masks(source: Source, pairs: Sequence[MaskPair]) -> None:
    files = [source.file_of(pair.mask) for pair in pairs]
    work = partial(_decode, _background_is_white(files, nearest_names(source, pairs[0].mask)))
    shared = [source.root, source.scratch] if source.scratch else [source.root]
    decoded = map_shards(work, files, "Reading masks", source.workers.sharing(*shared))
    palette = _Palette(decoded)
    names_by_folder: dict[str, dict[Value, str]] = {}
    for pair, mask in zip(pairs, decoded, strict=True):
        entry, folder = pair.entry, pair.mask.rpartition("/")[0]
        entry.shapes, entry.annotation_file, entry.class_names = entry.shapes or [], pair.mask, []
        if mask.fault or entry.declared_size not in (None, mask.size):
            cause = mask.fault or f"is not of the size of another mask of {entry.path}"
            source.report("broken_annotation", pair.mask, cause, "its regions are not imported; image held back")
            entry.lost_shapes = True
            continue
        entry.declared_size, entry.size_is_sure = mask.size, True
        if folder not in names_by_folder:
            names_by_folder[folder] = _by_value(source, nearest_names(source, pair.mask), palette)
        names = _default_names(pair, palette.classes_in(mask), palette)
        if not pair.instances:
            names |= names_by_folder[folder]
        for value, box, ring in mask.regions:
            if value in names and not is_background(names[value]):
                entry.shapes.append(Shape(names[value], box, [ring] if ring else None))


def _default_names(pair: MaskPair, values: set[Value], palette: _Palette) -> dict[Value, str]:
    """For values that no file names. Two values get one name only where they cannot be two classes."""
    is_the_photos_class = pair.class_name and palette.one_value_each and len(values) == 1
    if palette.binary or pair.instances or is_the_photos_class:
        return dict.fromkeys(values, pair.class_name or ONLY_CLASS)
    return {value: f"{pair.class_name or 'mask'} {_text(value)}" for value in values}


def _decode(white_background: bool, files: Sequence[str]) -> list[_Decoded]:
    decoded = []
    for file in files:
        try:
            mask = Photo.open(Path(file))
            decoded.append(_Decoded(mask.size, regions_of(mask, white_background=white_background)))
        except FileError as error:
            decoded.append(_Decoded((0, 0), [], error.cause))
    return decoded


def _background_is_white(files: list[str], names: ClassNames | None) -> bool:
    """By the set as a whole: one close-up may well be lesion from edge to edge."""
    if names and is_background(names.by_number.get(0, "")):
        return False
    votes = []
    for file in files[:: max(len(files) // _MASKS_CONSULTED, 1)]:
        with suppress(FileError):
            votes.append(has_white_background(Photo.open(Path(file))))
    return 2 * sum(votes) > len(votes)


def _by_value(source: Source, names: ClassNames | None, palette: _Palette) -> dict[Value, str]:
    if names is None:
        return {}
    used = palette.used
    first = _first_value(names, used)
    if first is None:
        cause = f"cannot tell whether its first name, '{names.by_number[0]}', is the masks' value 0 or 1"
        source.report("class_numbers", names.file, cause, "not used: start it with a line 'background'")
        return {}
    by_value: dict[Value, str] = {number + first: name for number, name in names.by_number.items()}
    for colour, name in names.by_colour.items():
        by_value.setdefault(value_of(colour), name)
    classes = {name for name in by_value.values() if not is_background(name)}
    if palette.binary and len(classes) == 1:
        return dict.fromkeys(used, classes.pop())
    # Names with no colours are in the order of VOC's palette, if the masks use no colour outside it.
    painted = {_voc_colour(number + first): name for number, name in names.by_number.items()}
    return painted if not names.by_colour and used <= set(painted) else by_value


def _first_value(names: ClassNames, used: set[Value]) -> int | None:
    """What to add to a name's number. A bare list may start with the background, under any name, or leave it out."""
    if names.numbers_stated or names.by_colour or 0 in used or is_background(names.by_number[0]):
        return 0
    count = len(names.by_number)
    reaches_the_end = count in used or _voc_colour(count) in used
    return 1 if count == 1 or reaches_the_end or is_known_class(names.by_number[0]) else None


def _voc_colour(index: int) -> Value:
    """VOC's palette, which LabelMe and most other tools paint with, spreads an index's bits over the channels."""
    red, green, blue = (
        sum((index >> (3 * step + channel) & 1) << (7 - step) for step in range(3)) for channel in range(3)
    )
    return value_of((red, green, blue))


def _text(value: Value) -> str:
    return f"value {value}" if isinstance(value, int) else f"colour {bytes(value).hex()}"
