"""Reading a source's annotations without merging it, which takes a hundredth of the time."""

from functools import cache

from support import SIZE, jpeg, write

from leafcurate.converters.formats import read_source
from leafcurate.converters.placement import place
from leafcurate.converters.source import open_source

PHOTO = object()  # stands for a photo's bytes


@cache
def photo():
    return jpeg()


def said(entry, source):
    """A photo's boxes as (name, x1, y1, x2, y2), or its class, or None; "held back" if it lost any."""
    if entry.shapes is None:
        return entry.class_names[0] if entry.class_names and not entry.known_class_only else None
    shapes, complete = place(entry, SIZE, 1, source)
    return [(shape.name, *(round(value, 1) for value in shape.box)) for shape in shapes] if complete else "held back"


class Reading:
    def __init__(self, tmp_path, files, name="source", format=None, **options):
        root = write(tmp_path / name, {path: photo() if data is PHOTO else data for path, data in files.items()})
        with open_source(root, tmp_path, **options) as source:
            entries, self.formats = read_source(source, format)
        self.entries = {entry.path: entry for entry in entries}
        self.photos = {entry.path: said(entry, source) for entry in entries}
        self.findings = source.findings
        self.kinds = sorted(finding.kind for finding in source.findings)
