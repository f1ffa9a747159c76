"""The files that name YOLO's classes, and which of them a label file goes by."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from leafcurate.converters.pairing import PLAIN_FOLDERS
from leafcurate.converters.source import Source, folders_of, split_named, stem_of, suffix_of
from leafcurate.files.text import parse_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import SPLITS, Split

_LIST_NAMES = ("classes.txt", "labels.txt", "class_names.txt", "predefined_classes.txt", "_classes.txt")
_USUAL_STEMS = ("data", "dataset", "classes")


class _Config(Struct):
    names: list[str] | dict[int, str] | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    kpt_shape: tuple[int, int] | None = None


class NameList(NamedTuple):
    path: str
    names: dict[int, str]  # empty if the file is broken
    places: dict[Split, list[str]] | None = None  # the folders or list files that a data.yaml gives each split
    keypoint_values: int = 0  # how many follow the box in a pose row


def is_plain_list(path: str) -> bool:
    return posixpath.basename(path).lower() in _LIST_NAMES or suffix_of(path) in (".names", ".labels")


def read_name_lists(source: Source) -> list[NameList]:
    lists = []
    for path in source.with_suffix(".yaml", ".yml", ".txt", ".names", ".labels"):
        try:
            if is_plain_list(path):
                source.read_files.add(path)
                lines = [line.strip() for line in source.read_text(path).splitlines()]
                lists.append(NameList(path, dict(enumerate(filter(None, lines)))))
            elif suffix_of(path) != ".txt":
                config = parse_yaml(source.read_text(path), Path(path), _Config, unique_keys=False)
                if config.names:
                    lists.append(_from_config(path, config))
        except FileError as error:
            source.report_broken(path, error)
            if is_plain_list(path) or stem_of(path) in _USUAL_STEMS:
                lists.append(NameList(path, {}))  # or its labels would go by another batch's names
    return lists


def _from_config(path: str, config: _Config) -> NameList:
    names = config.names if isinstance(config.names, dict) else dict(enumerate(config.names or []))
    places = {}
    for split in SPLITS:
        stated = getattr(config, split) or []
        places[split] = [_tail(place) for place in ([stated] if isinstance(stated, str) else stated)]
    count, dimensions = config.kpt_shape or (0, 0)
    return NameList(path, names, places, count * dimensions)


def _tail(place: str) -> str:
    """`../train/images` as `/train/images`: its start is seldom right on another machine."""
    return "".join(f"/{name}" for name in place.replace("\\", "/").split("/") if name.strip("."))


def _batch_of(path: str) -> list[str]:
    """The folders above a file, but for those that only part images from labels, or train from test."""
    return [name for name in folders_of(path) if squash(name) not in PLAIN_FOLDERS and not split_named(name)]


def name_list_for(file: str, photo: str, lists: Sequence[NameList], label_files: Sequence[str]) -> NameList:
    """The nearest list. Raises ValueError where another batch's list would be taken, or two fit equally."""
    batch = _batch_of(file)

    def is_above(name_list: NameList) -> bool:
        home = _batch_of(name_list.path)
        return home == batch[: len(home)]

    def closeness(name_list: NameList) -> tuple[int, ...]:
        shared = len(posixpath.commonprefix([folders_of(name_list.path), folders_of(file)]))
        places = [place for stated in (name_list.places or {}).values() for place in stated]
        names_photo = any(f"{place}/" in f"/{photo}" for place in places)
        usual = stem_of(name_list.path) in _USUAL_STEMS
        is_config = name_list.places is not None
        return is_above(name_list), shared, names_photo, -name_list.path.count("/"), is_config, usual

    if not lists:
        raise ValueError("no data.yaml or classes.txt names them")
    best = max(lists, key=closeness)
    if not best.names:
        raise ValueError(f"{best.path} gives no names")
    if not is_above(best) and _batch_of(best.path) in map(_batch_of, label_files):
        raise ValueError(f"{best.path} is another batch's list of names: copy it here if it is this one's too")
    for rival in lists:
        if closeness(rival) == closeness(best) and rival.names != best.names:
            raise ValueError(f"{best.path} and {rival.path} name them differently: remove one")
    return best
