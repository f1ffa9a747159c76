"""Pascal VOC: one XML file for each photo."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from leafcurate.converters import shapes
from leafcurate.converters.cvat_extras import angle_among, marked_difficult
from leafcurate.converters.documents import xml_documents
from leafcurate.converters.entries import Entry, Exported, Shape, declared_size, stage_among
from leafcurate.converters.format import Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, folders_of, split_named, stem_of
from leafcurate.files.text import number
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import SPLITS, Split

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NUMBERED_X = re.compile(r"x(\d+)")
# The standard counts pixels from 1, but LabelImg, CVAT and most scripts count from 0. A file's `database` tells.
_COUNTS_FROM_1 = re.compile(r"voc|roboflow", re.IGNORECASE)


def read(source: Source) -> list[Entry]:
    documents = dict(xml_documents(source, "<annotation"))
    if not documents:
        return []
    pairs = ImageFinder(source).pair_sidecars({file: root.findtext("filename", "") for file, root in documents.items()})
    splits = _image_sets(source)
    entries = [_entry(source, file, image, documents[file], splits.get(stem_of(file))) for file, image in pairs.items()]
    from_1 = [e for e in entries if _COUNTS_FROM_1.search(documents[e.annotation_file].findtext("source/database", ""))]
    # Scripts copy the standard's heading and not its counting, which shows where a box touches the edge.
    if not any(min(shape.box) < 1 for entry in from_1 for shape in entry.shapes or []):
        for entry in from_1:
            _count_from_0(entry, documents[entry.annotation_file])
    return entries


def _image_sets(source: Source) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for path in source.with_suffix(".txt"):
        if "ImageSets" in folders_of(path):
            source.read_files.add(path)
            split = split_named(stem_of(path))
            try:
                if split:
                    splits |= {row.strip(): split for row in source.read_text(path).splitlines()}
            except FileError as error:
                source.report("broken_annotation", path, error.cause, "its photos have no published split")
    return splits


def _entry(source: Source, file: str, image: str, root: Element, split: Split | None) -> Entry:
    size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    entry = Entry(image, None, file, declared_size=size, split=split)
    # The LabelMe web tool keeps deleted objects in the file.
    objects = [element for element in root.findall("object") if element.findtext("deleted", "").strip() != "1"]
    shapes.add_shapes(source, entry, objects, _shape)
    return entry


def _shape(element: Element) -> Shape:
    fields = {child.tag: child.text for child in element}
    for attribute in element.findall("attributes/attribute") if "attributes" in fields else []:
        fields[attribute.findtext("name", "")] = attribute.findtext("value")
    shape = _geometry(element, element.findtext("name", "").strip(), angle_among(fields))
    shape.ignored = marked_difficult(fields)
    shape.stage = stage_among({name: value for name, value in fields.items() if value not in (None, "0")})
    return shape


def _geometry(element: Element, name: str, angle: float) -> Shape:
    stated = element.findall("robndbox") or element.findall("bndbox")
    if len(stated) > 1:
        raise ValueError(f"it has {len(stated)} boxes")
    outlines = [points for points in map(_points, element.findall("polygon")) if len(points) >= 3]
    if not stated:
        if not outlines:
            raise ValueError("it has no bndbox, robndbox or polygon")
        return shapes.polygon(name, *outlines)
    box = stated[0]
    if box.find("cx") is not None:  # roLabelImg: radians, clockwise
        x, y, width, height = (number(box.findtext(key)) for key in ("cx", "cy", "w", "h"))
        level = shapes.sized_box(x, y, width, height, centred=True)
        return shapes.rectangle(name, level, number(box.findtext("angle", "0")))
    if box.find("xmin") is None and len(_points(box)) >= 3:
        return shapes.polygon(name, _points(box))
    x1, y1, x2, y2 = (number(box.findtext(corner)) for corner in _CORNERS)
    if outlines:
        outlined = shapes.polygon(name, *outlines)
        return Shape(name, (x1, y1, x2, y2), outlined.polygon if math.isfinite(outlined.box[0]) else None)
    return shapes.rectangle(name, (x1, y1, x2, y2), angle)


def _points(outline: Element) -> list[shapes.Point]:
    """Written as <x1>, <y1>, <x2> ..., or as children that each have an <x> and a <y>."""
    texts = {child.tag: child.text for child in outline}
    numbered = sorted(filter(None, map(_NUMBERED_X.fullmatch, texts)), key=lambda match: int(match[1]))
    pairs = [(texts[match[0]], texts.get(f"y{match[1]}")) for match in numbered]
    pairs += [(point.findtext("x"), point.findtext("y")) for point in outline.findall("*[x]")]
    return [(number(x), number(y)) for x, y in pairs]


def _count_from_0(entry: Entry, root: Element) -> None:
    """In the standard, xmax is the last pixel inside the box, which is already its edge. Roboflow adds 1 to it too."""
    # supervision signs as Roboflow, in a folder named VOC, and follows the standard.
    by_roboflow = "roboflow" in root.findtext("source/database", "") and root.findtext("folder") != "VOC"
    excess = 1 if by_roboflow else 0
    for shape in entry.shapes or []:
        x1, y1, x2, y2 = shape.box
        shape.box = (x1 - 1, y1 - 1, x2 - excess, y2 - excess)
        if shape.polygon:
            shape.polygon = [[value - 1 for value in ring] for ring in shape.polygon]


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    for split in SPLITS:
        (root / "annotations" / split).mkdir(parents=True)
    for image in images:
        document = Element("annotation")
        _add(document, folder=image.split, filename=image.path.rpartition("/")[2])
        _add(SubElement(document, "size"), width=image.width, height=image.height, depth=3)
        for item in image.objects:
            element = SubElement(document, "object")
            _add(element, name=item.label, truncated=0, difficult=int(item.difficult))
            if item.stage:
                _add(element, stage=item.stage)
            if item.provenance == "model":
                _add(element, provenance=item.provenance)
            # Most readers parse integers, and a box must not round to nothing.
            x1, y1 = min(round(item.box[0]), image.width - 1), min(round(item.box[1]), image.height - 1)
            x2, y2 = max(round(item.box[2]), x1 + 1), max(round(item.box[3]), y1 + 1)
            _add(SubElement(element, "bndbox"), xmin=x1, ymin=y1, xmax=x2, ymax=y2)
        indent(document)
        ElementTree(document).write(root / "annotations" / image.split / f"{stem_of(image.path)}.xml", "utf-8")


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


FORMAT = Format("VOC XML", read, write)
