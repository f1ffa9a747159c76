"""CVAT for images 1.1: one XML file for many photos."""

import math
import re
from xml.etree.ElementTree import Element

import numpy as np

from leafcurate.converters.documents import xml_documents
from leafcurate.converters.entries import Entry, Shape, declared_size, stage_among
from leafcurate.converters.masks import rings_of
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, split_named
from leafcurate.files.images import MAX_PIXELS
from leafcurate.files.text import number
from leafcurate.schemas import boxes

LOOKS_FOR = "CVAT XML"
_WITH_AREA = ("box", "polygon", "ellipse", "mask")
_ELLIPSE_CORNERS = 48


def read(source: Source) -> list[Entry]:
    entries = []
    for file, root in xml_documents(source, "<annotations"):
        finder = ImageFinder(source)
        if root.find("track") is not None:
            source.report("broken_annotation", file, "holds video tracks", "not imported: export as CVAT for images")
        for element in root.findall("image"):
            if path := finder.named(file, element.get("name", "")):
                entries.append(_entry(source, file, path, element))
            else:
                finder.report_missing(file, element.get("name", ""))
    return entries


def _entry(source: Source, file: str, path: str, image: Element) -> Entry:
    size = declared_size(image.get("width"), image.get("height"))
    entry = Entry(path, None, file, declared_size=size, split=split_named(image.get("subset", "")))
    shapes = []
    for element in (child for child in image if child.tag in _WITH_AREA):
        try:
            shapes.append(_shape(element))
        except (ValueError, OverflowError) as error:
            entry.lost_shapes = True
            source.report("dropped_box", file, f"a {element.tag} of {path}: {error}", "dropped; image held back")
    if marks := sum(child.tag not in (*_WITH_AREA, "tag") for child in image):
        entry.lost_shapes |= not shapes
        source.report(
            "not_a_box", file, f"{marks} points or lines on {path}", "left out" if shapes else "image held back"
        )
    entry.class_names = [tag.get("label", "") for tag in image.findall("tag")]
    entry.shapes = None if entry.class_names and not shapes and not entry.lost_shapes else shapes
    return entry


def _shape(element: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [number(element.get(name)) for name in names]

    if not (name := element.get("label", "").strip()):
        raise ValueError("it has no label")
    stage = stage_among({a.get("name", ""): a.text for a in element.findall("attribute")})
    angle = math.radians(number(element.get("rotation", 0)))
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        runs = [int(run) for run in element.get("rle", "").split(",")]
        if sum(runs) != width * height or sum(runs) > MAX_PIXELS:
            raise ValueError("its RLE does not fill its size")
        bitmap = np.repeat(np.arange(len(runs)) % 2, runs).astype(np.uint8).reshape(height, width)
        rings, box = rings_of(bitmap, left, top)
        return Shape(name, box or (left, top, left, top), rings or None, stage)
    if element.tag == "polygon":
        ring = [number(value) for value in re.split("[,;]", element.get("points", ""))]
        if len(ring) < 6 or len(ring) % 2:
            raise ValueError("its points are not three or more pairs")
    elif element.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        around = np.linspace(0, 2 * math.pi, _ELLIPSE_CORNERS, endpoint=False)
        ring = _turned(radius_x * np.cos(around) + 1j * radius_y * np.sin(around), angle, x, y)
    else:
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        if not angle:
            return Shape(name, (x1, y1, x2, y2), stage=stage)
        corners = np.array([-1, 1, 1, -1]) * (x2 - x1) / 2 + 1j * np.array([-1, -1, 1, 1]) * (y2 - y1) / 2
        ring = _turned(corners, angle, (x1 + x2) / 2, (y1 + y2) / 2)
    return Shape(name, boxes.around(ring), [ring], stage)


def _turned(offsets: np.ndarray, angle: float, x: float, y: float) -> list[float]:
    """Offsets from a centre, as complex numbers, turned clockwise on screen."""
    return (offsets * np.exp(1j * angle) + complex(x, y)).view(np.float64).tolist()
