"""Each format's own files, made from the rows and from the images that lie in `images/<split>`."""

import posixpath
import shutil
from pathlib import Path

import yaml

from leafcurate.converters.entries import Exported
from leafcurate.converters.formats import FORMATS
from leafcurate.converters.manifest import IN_CLASS_FOLDERS
from leafcurate.curation.export.rows import classes_in
from leafcurate.schemas.errors import UsageError

PARQUET = "parquet"
FOR_DETECTORS = [name for name, entry in FORMATS.items() if entry.write]
EXPORT_FORMATS = [*FOR_DETECTORS, *IN_CLASS_FOLDERS, PARQUET]
TRAIN_LIST = "train.txt"


def check_format(format_name: str) -> None:
    if format_name not in EXPORT_FORMATS:
        raise UsageError(f"cannot export as '{format_name}': use one of {', '.join(EXPORT_FORMATS)}")


def write_format(root: Path, format_name: str, classes: list[str], rows: list[Exported]) -> list[str]:
    """Returns where each image has ended up."""
    if format_name in FOR_DETECTORS:
        write_annotations(root, format_name, classes, rows)
        _write_train_list(root, rows)
        return [row.path for row in rows]
    if format_name == PARQUET:
        from leafcurate.curation.export.parquet import pack  # pyarrow is slow to load

        paths = pack(root, classes, rows)
    else:
        paths = _sort_into_class_folders(root, classes, rows)
    shutil.rmtree(root / "images")
    return paths


def write_annotations(root: Path, format_name: str, classes: list[str], rows: list[Exported]) -> None:
    write = FORMATS[format_name].write
    assert write
    write(root, classes, rows)


def _write_train_list(root: Path, rows: list[Exported]) -> None:
    """A trainer that reads the list in place of the folder meets each image as often as the mix asks."""
    train = [row for row in rows if row.split == "train"]
    if all(row.repeats == 1 for row in train):
        return
    (root / TRAIN_LIST).write_bytes("".join(f"./{row.path}\n" * row.repeats for row in train).encode())
    config = root / "data.yaml"
    if config.exists():
        listed = yaml.safe_load(config.read_bytes()) | {"train": TRAIN_LIST}
        config.write_bytes(yaml.safe_dump(listed, sort_keys=False, allow_unicode=True).encode())


def _sort_into_class_folders(root: Path, classes: list[str], rows: list[Exported]) -> list[str]:
    """Every split gets every folder: loaders number the classes by the folders that they find in each."""
    folder_of = {label: label.replace("/", "___") for label in classes}  # as PlantVillage names them
    for split in {row.split for row in rows}:
        for folder in folder_of.values():
            (root / split / folder).mkdir(parents=True)
    paths = []
    for row in rows:
        [label] = classes_in(row)
        paths.append(f"{row.split}/{folder_of[label]}/{posixpath.basename(row.path)}")
        (root / row.path).rename(root / paths[-1])
    return paths
