"""What people call the columns of a table, without case, spaces or punctuation. The surest names come first."""

from collections.abc import Iterable, Mapping
from typing import Any

from leafcurate.converters.entries import Entry, stage_among
from leafcurate.converters.source import split_named
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import GroupKey, Stage

PHOTO_COLUMNS = ("filename", "filepath", "imagepath", "imagename", "imagefile", "imagefilename", "imgpath", "imgname",
                 "image", "images", "img", "file", "files", "filenames", "filepaths", "path", "photo", "picture",
                 "imageid", "imgid", "文件名", "图片", "图像", "name", "id")  # fmt: skip
# Names before numbers, where a table has both.
CLASS_COLUMNS = ("classname", "labelname", "categoryname", "diseasename", "class", "classes", "label", "labels",
                 "disease", "diseases", "diagnosis", "condition", "category", "categories", "diseaseclass", "target",
                 "类别", "标签", "病害", "classid", "labelid", "categoryid", "classindex", "labelindex",
                 "cls")  # fmt: skip
CROP_COLUMNS = ("crop", "plant", "host", "species", "cropname", "作物")
SPLIT_COLUMNS = ("split", "set", "subset", "dataset", "partition")
_SUBJECT_COLUMNS = {"leafid": "leaf", "plantid": "plant", "treeid": "tree", "plotid": "plot"}

NO_CLASS = "object"  # the class of boxes whose file names none


def first_among(names: Iterable[str], spellings: Iterable[str]) -> str | None:
    """The name that has the earliest of these spellings."""
    by_spelling = {squash(name): name for name in reversed(list(names))}
    return next((by_spelling[spelling] for spelling in spellings if spelling in by_spelling), None)


class PhotoColumns:
    """The columns that any table of photos may have beside its classes or boxes."""

    def __init__(self, header: Iterable[str]) -> None:
        names = list(header)
        self.crop, self.split = first_among(names, CROP_COLUMNS), first_among(names, SPLIT_COLUMNS)
        self.subjects = {name: _SUBJECT_COLUMNS[squash(name)] for name in names if squash(name) in _SUBJECT_COLUMNS}
        self.stages = [name for name in names if stage_among({name: "late"})]

    def describe(self, entry: Entry, row: Mapping[str, Any]) -> None:
        if self.split:
            entry.split = split_named(str(row.get(self.split))) or entry.split
        stated = {key: row.get(name) for name, key in self.subjects.items()}
        entry.keys = [GroupKey(key, str(value)) for key, value in stated.items() if value not in (None, "")]

    def stage(self, row: Mapping[str, Any]) -> Stage | None:
        return stage_among({name: row.get(name) for name in self.stages}) if self.stages else None

    def with_crop(self, name: str, row: Mapping[str, Any]) -> str:
        """A `plant` column may as well hold the number of a plant, which is no crop."""
        crop = row.get(self.crop) if self.crop else None
        names_a_crop = isinstance(crop, str) and crop and not any(map(str.isdigit, crop))
        has_a_crop = "/" in name or "___" in name
        return f"{crop}/{name}" if name and names_a_crop and not has_a_crop else name
