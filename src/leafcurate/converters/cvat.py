"""CVAT for images 1.1: one XML file for many photos."""

import re
from collections import Counter
from xml.etree.ElementTree import Element

import numpy as np

from leafcurate.converters import shapes
from leafcurate.converters.cvat_extras import angle_among, marked_difficult, photo_in_subset
from leafcurate.converters.documents import xml_documents
from leafcurate.converters.entries import Entry, Shape, declared_size, drop_shape, set_classes, stage_among
from leafcurate.converters.format import SAMPLE_OBJECTS, SAMPLE_SIZE, Files, Format
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named
from leafcurate.files.images import MAX_PIXELS
from leafcurate.files.text import number
from leafcurate.schemas.stages import stage_named

_WITH_AREA = ("box", "polygon", "ellipse", "mask")


def read(source: Source) -> list[Entry]:
    documents = list(xml_documents(source, "<annotations"))
    if not documents:
        return []
    finder = ImageFinder(source)
    return [entry for file, root in documents for entry in _entries(source, finder, file, root)]


def _entries(source: Source, finder: ImageFinder, file: str, root: Element) -> list[Entry]:
    if root.find("track") is not None:
        source.report("broken_annotation", file, "holds video tracks", "not imported: export as CVAT for images")
    images = root.findall("image")
    subsets = {image.get("subset", "") for image in images}
    entries = []
    for image in images:
        name = image.get("name", "")
        path = photo_in_subset(finder, file, name, image.get("subset", ""), subsets)
        if path:
            entries.append(_entry(source, file, path, image))
        else:
            finder.report_missing(file, name)
    mentions = Counter(entry.path for entry in entries)
    for entry in entries:
        if mentions[entry.path] > 1:
            drop_shape(source, entry, f"{mentions[entry.path]} of its images are {entry.path}")
    return entries


def _entry(source: Source, file: str, path: str, image: Element) -> Entry:
    size = declared_size(image.get("width"), image.get("height"))
    entry = Entry(path, None, file, declared_size=size, split=split_named(image.get("subset", "")))
    shapes.add_shapes(source, entry, [child for child in image if child.tag != "tag"], _shape)
    tags = [tag.get("label", "") for tag in image.findall("tag")]
    entry.stage = stage_among(dict.fromkeys(tags, True))
    if tags and not entry.shapes and not entry.lost_shapes:
        set_classes(source, entry, [tag for tag in tags if not stage_named(tag)])
    return entry


def _shape(element: Element) -> Shape | None:
    if element.tag not in _WITH_AREA:
        return None
    shape = _geometry(element, element.get("label", "").strip())
    attributes = {attribute.get("name", ""): attribute.text for attribute in element.findall("attribute")}
    shape.stage, shape.ignored = stage_among(attributes), marked_difficult(attributes)
    return shape


def _geometry(element: Element, name: str) -> Shape:
    def numbers(*keys: str) -> list[float]:
        return [number(element.get(key)) for key in keys]

    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        runs = [int(run) for run in element.get("rle", "").split(",")]
        if sum(runs) != width * height or not 0 < sum(runs) <= MAX_PIXELS:
            raise ValueError("its RLE does not fill its size")
        mask = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(height, width)
        return shapes.bitmap(name, mask, left, top)
    if element.tag == "polygon":
        flat = [number(value) for value in re.split("[,;]", element.get("points", ""))]
        if len(flat) % 2:
            raise ValueError("its points are not pairs")
        return shapes.polygon(name, list(zip(flat[0::2], flat[1::2], strict=True)))
    if element.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return shapes.ellipse(name, (x, y), radius_x, radius_y, angle_among(element.attrib))
    x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
    return shapes.rectangle(name, (x1, y1, x2, y2), angle_among(element.attrib))


def sample(photo: bytes) -> Files:
    width, height = SAMPLE_SIZE
    objects = "".join(
        f'<box label="{name}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>\n'
        for name, (x1, y1, x2, y2) in SAMPLE_OBJECTS
    )
    image = f'<image id="0" name="a.jpg" width="{width}" height="{height}">\n{objects}</image>'
    return {"images/a.jpg": photo, "annotations.xml": f"<annotations>\n<version>1.1</version>\n{image}\n</annotations>"}


FORMAT = Format("CVAT XML", read, sample=sample)
