"""Each format's smallest source, from its module's own sample or writer."""

import tempfile
from functools import cache
from pathlib import Path

from support import jpeg, write

from leafcurate.converters.entries import Exported
from leafcurate.converters.format import SAMPLE_OBJECTS, SAMPLE_SIZE
from leafcurate.converters.formats import FORMATS
from leafcurate.schemas.records import Object

BOXED = [name for name, format in FORMATS.items() if format.holds == "boxes"]


@cache
def sample_of(name):
    format, photo = FORMATS[name], jpeg(size=SAMPLE_SIZE, field=False)
    if format.sample:
        return format.sample(photo)
    assert format.write, f"{name} needs a `sample` or a `write`"
    objects = [Object(label, tuple(map(float, box))) for label, box in SAMPLE_OBJECTS]
    width, height = SAMPLE_SIZE
    image = Exported(
        path="images/train/a.jpg", id="a", split="train", width=width, height=height, objects=objects, group=""
    )
    with tempfile.TemporaryDirectory() as folder:
        root = write(Path(folder), {image.path: photo})
        format.write(root, [item.label for item in objects], [image])
        files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    return {path: data if path == image.path else data.decode() for path, data in files.items()}
