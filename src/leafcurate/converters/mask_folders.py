"""Photos with a mask file each: `images/a.jpg` and `masks/a.png`, or `a.jpg` and `a_mask.png`, as in PlantSeg."""

import re
from collections import defaultdict
from functools import lru_cache

import cv2
import numpy as np

from leafcurate.converters import class_folders, label_table
from leafcurate.converters.class_names import is_known_class
from leafcurate.converters.entries import Entry
from leafcurate.converters.format import SAMPLE_OBJECTS, SAMPLE_SIZE, Files, Format
from leafcurate.converters.mask_classes import MaskPair, add_masks
from leafcurate.converters.masks import regions_of
from leafcurate.converters.pairing import PLAIN_FOLDERS
from leafcurate.converters.source import Source, folders_of, split_named, stem_of
from leafcurate.files.images import Photo
from leafcurate.schemas.errors import FileError

_MASK_WORDS = {"mask", "masks", "annotation", "annotations", "annot", "ann", "anns", "label", "labels", "gt", "truth",
               "groundtruth", "seg", "segmentation", "segmentations", "segmentationclass",
               "掩膜", "掩码", "标注", "标签"}  # fmt: skip
_SURE_WORDS = {"mask", "masks"}
_INSTANCE_WORDS = {"object", "instance", "instances"}
# Masks drawn over their photos, for people to look at.
_PICTURE_WORDS = {"visualization", "visualisation", "viz", "vis", "overlay", "overlays", "human"}
_PLAIN_WORDS = {*_MASK_WORDS, *_INSTANCE_WORDS, *_PICTURE_WORDS, *PLAIN_FOLDERS, "class", "png", "jpeg", "ground",
                "dir", "binary", "semantic", "machine", "rgb", "color", "colour", "original", "orig", "raw",
                "data", "set"}  # fmt: skip
_TAG = "masks?|label|gt|seg|segmentation"
_TAGGED_STEM = re.compile(rf"(.+?)[_\-. ](?:{_TAG})|(?:{_TAG})[_\- ](.+)", re.IGNORECASE)
_PHOTO_TAG = re.compile(r"[_\-. ](?:rgb|image|img|orig|original)$|^(?:image|img)[_\- ]")
_FILES_CONSULTED = 3


def read(source: Source) -> list[Entry]:
    masks_of = _pair(source)
    source.read_files |= {mask for masks in masks_of.values() for mask in masks}
    masks_of = {
        photo: _preferred(photo, masks) for photo, masks in masks_of.items() if photo not in source.boxed_photos
    }
    if not any(masks_of.values()):
        return []
    # PlantSeg names each photo's disease in a table.
    listed = {entry.path: entry for entry in label_table.read(source)}
    folder_classes = _folder_classes(source, list(masks_of))
    own_classes = {mask: _own_folder(mask, photo) for photo, masks in masks_of.items() for mask in masks}
    masks_are_sorted = len(set(own_classes.values())) > 1
    pairs = []
    for photo, masks in masks_of.items():
        entry = listed.setdefault(photo, Entry(photo))
        stated = None if entry.known_class_only else next(iter(entry.class_names), None)
        for mask in masks:
            own, photos_class = own_classes[mask], stated or folder_classes[photo]
            class_name = (own or photos_class) if masks_are_sorted else (photos_class or own)
            pairs.append(MaskPair(entry, mask, class_name, _says(mask, photo, _INSTANCE_WORDS)))
    add_masks(source, pairs)
    return list(listed.values())


@lru_cache(4096)
def _words(folder: str) -> tuple[str, ...]:
    """`SegmentationClassPNG` and `trainannot` are made of words too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z])(?=annot$|masks?$)|(?<=JPEG)", " ", folder)
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


def _words_in(path: str) -> set[str]:
    return {word for folder in folders_of(path) for word in _words(folder)}


def _says(mask: str, photo: str, words: set[str]) -> bool:
    """Only of the mask's own folders: one that holds the photo too is the set's name."""
    return bool(words & (_words_in(mask) - _words_in(photo)))


def _own_folder(mask: str, photo: str) -> str | None:
    """`rust`, for `masks/rust/a.png` or `rust_masks/a.png` with `images/a.jpg`."""
    shared = _telling_folders(photo)
    return next((name for name in reversed(_telling_folders(mask)) if name not in shared), None)


def _telling_folders(path: str) -> list[str]:
    """What is left of a path's folders without words such as `images`, `masks` and `train`."""
    return list(filter(None, map(_telling_words, folders_of(path))))


@lru_cache(4096)
def _telling_words(folder: str) -> str:
    return " ".join(word for word in _words(folder) if word not in _PLAIN_WORDS and not split_named(word))


def _pair(source: Source) -> dict[str, list[str]]:
    """Each photo's masks: its namesakes with a word for masks in their path that the photo lacks."""
    candidates = _candidates(source)
    if not candidates:
        return {}
    by_stem: dict[str, list[str]] = defaultdict(list)
    for path in source.images:
        stem = stem_of(path).casefold()
        if candidates.get(path, stem) == stem:
            for key in {stem, _PHOTO_TAG.sub("", stem), path.rpartition("/")[2].casefold()}:
                by_stem[key].append(path)
    by_folder: dict[str, dict[str, list[str]]] = defaultdict(dict)  # then each mask in it, then its likely photos
    for mask, stem in candidates.items():
        is_tagged = stem != stem_of(mask).casefold()
        photos = [path for path in by_stem.get(stem, []) if is_tagged or _is_plainer(path, mask)]
        if photos:
            by_folder[_folder(mask)][mask] = _nearest(mask, photos)
    photos_of: dict[str, list[str]] = {}
    for masks in by_folder.values():
        if _are_masks(source, masks):
            photos_of |= masks
    _report_orphans(source, list(candidates), photos_of)
    masks_of: dict[str, list[str]] = defaultdict(list)
    for mask, photos in photos_of.items():
        if len(photos) == 1:
            masks_of[photos[0]].append(mask)
        else:
            _report_stray(source, mask, f"cannot tell whether it is the mask of {' or '.join(photos[:3])}")
    return masks_of


def _candidates(source: Source) -> dict[str, str]:
    """The files that are masks by their names, each with the stem that its photo would have."""
    candidates = {}
    for path in source.images:
        if path not in source.boxed_photos:
            stem = stem_of(path).casefold()
            tagged = _TAGGED_STEM.fullmatch(stem)
            if tagged:
                candidates[path] = tagged[1] or tagged[2]
            elif _mask_words(_folder(path)):
                candidates[path] = stem
    return candidates


@lru_cache(4096)
def _mask_words(folder: str) -> int:
    return sum(word in _MASK_WORDS for name in folder.split("/") for word in _words(name))


def _is_plainer(photo: str, mask: str) -> bool:
    """The set's own name may have such a word, as in `leaf segmentation/images`."""
    return _mask_words(_folder(photo)) < _mask_words(_folder(mask))


def _nearest(mask: str, photos: list[str]) -> list[str]:
    if len(photos) == 1:
        return photos
    words = _words_in(mask) - _MASK_WORDS

    def distance(photo: str) -> tuple[int, int]:
        return _mask_words(_folder(photo)), len(words ^ (_words_in(photo) - _MASK_WORDS - PLAIN_FOLDERS))

    least = min(map(distance, photos))
    return [photo for photo in photos if distance(photo) == least]


def _are_masks(source: Source, photos_of: dict[str, list[str]]) -> bool:
    """A folder named `segmentation` may as well hold cut-out photos. One named `masks` is taken at its word."""
    first, photos = next(iter(photos_of.items()))
    if _says(f"{first}/", f"{photos[0]}/", _SURE_WORDS | _PICTURE_WORDS):
        return True
    for path in list(photos_of)[:_FILES_CONSULTED]:
        try:
            regions_of(Photo.open(source.locate(path)))
        except FileError:
            continue
        return True
    return False


def _report_orphans(source: Source, candidates: list[str], photos_of: dict[str, list[str]]) -> None:
    """A mask that has lost its photo must not pass for one."""
    photos = {photo for found in photos_of.values() for photo in found}
    mask_folders, photo_folders = set(map(_folder, photos_of)), set(map(_folder, photos))
    has_photos = len(candidates) < len(source.images)
    for path in candidates:
        folder = _folder(path)
        is_named_so = has_photos and folder.rpartition("/")[2].casefold() in _SURE_WORDS
        is_among_masks = folder in mask_folders and (
            folder not in photo_folders or _TAGGED_STEM.fullmatch(stem_of(path))
        )
        if (is_named_so or is_among_masks) and path not in photos_of and path not in photos:
            _report_stray(source, path, "no photo has this mask's name")


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _report_stray(source: Source, mask: str, cause: str) -> None:
    source.read_files.add(mask)
    source.report("missing_image", mask, cause, "its regions are not imported")


def _preferred(photo: str, masks: list[str]) -> list[str]:
    """One mask for each class folder. Tools write the same mask again by instance, in colour and as a picture."""
    best: dict[tuple[str, ...], str] = {}
    ranked = sorted(masks, key=lambda mask: (_says(mask, photo, _INSTANCE_WORDS), not mask.endswith(".png"), mask))
    for mask in ranked:
        if not _says(mask, photo, _PICTURE_WORDS):
            best.setdefault(tuple(_telling_folders(mask)), mask)
    return list(best.values())


def _folder_classes(source: Source, photos: list[str]) -> dict[str, str]:
    """A photo's folder is its class if that is a known name, or if the photos are sorted into several folders."""
    by_folder = {_folder(photo): photo for photo in photos}
    names = {folder: class_folders.entry_for(photo).class_names for folder, photo in by_folder.items()}
    names = {folder: list(filter(_telling_words, found)) for folder, found in names.items()}
    sorted_into_classes = len({found[0] for found in names.values() if found}) > 1
    classes = {}
    for folder, found in names.items():
        known = [name for name in (*found, source.name) if is_known_class(name)]
        classes[folder] = next(iter(known or (found if sorted_into_classes else [])), "")
    return {photo: classes[_folder(photo)] for photo in photos}


def sample(photo: bytes) -> Files:
    mask = np.zeros(SAMPLE_SIZE[::-1], np.uint8)
    for value, (_, (x1, y1, x2, y2)) in enumerate(SAMPLE_OBJECTS, 1):
        mask[y1:y2, x1:x2] = value
    names = "background\ntomato/late_blight\ntomato/early_blight\n"
    return {"images/a.jpg": photo, "masks/a.png": cv2.imencode(".png", mask)[1].tobytes(), "class_names.txt": names}


FORMAT = Format("photos with a mask each, as in images/ and masks/", read, sample=sample)
