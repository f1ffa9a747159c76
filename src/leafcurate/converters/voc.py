"""Pascal VOC: one XML file for each photo."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from leafcurate.converters.documents import xml_documents
from leafcurate.converters.entries import Entry, Exported, Shape, declared_size, stage_among
from leafcurate.converters.pairing import ImageFinder
from leafcurate.converters.source import Source, folders_of, split_named, stem_of
from leafcurate.files.text import number, read_text
from leafcurate.schemas.records import SPLITS, Split

LOOKS_FOR = "VOC XML"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(source: Source) -> list[Entry]:
    documents = dict(xml_documents(source, "<annotation"))
    if not documents:
        return []
    pairs = ImageFinder(source).pair_sidecars({file: root.findtext("filename", "") for file, root in documents.items()})
    splits = _image_sets(source)
    return [_entry(source, file, image, documents[file], splits.get(stem_of(file))) for file, image in pairs.items()]


def _image_sets(source: Source) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for path in source.with_suffix(".txt"):
        if "ImageSets" in folders_of(path):
            source.read_files.add(path)
            if split := split_named(stem_of(path)):
                splits |= {row.strip(): split for row in read_text(source.root / path).splitlines()}
    return splits


def _entry(source: Source, file: str, image: str, root: Element, split: Split | None) -> Entry:
    size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    entry = Entry(image, None, file, declared_size=size, split=split)
    entry.shapes = []
    for index, element in enumerate(root.findall("object"), 1):
        if not (name := element.findtext("name", "").strip()):
            entry.lost_shapes = True
            source.report("dropped_box", file, f"object {index} has no name", "dropped; image held back")
            continue
        x1, y1, x2, y2 = (number(element.findtext(f"bndbox/{corner}")) for corner in _CORNERS)
        attributes = {a.findtext("name", ""): a.findtext("value") for a in element.findall("attributes/attribute")}
        stage = stage_among({"stage": element.findtext("stage")} | attributes)
        entry.shapes.append(Shape(name, (x1, y1, x2, y2), stage=stage))
    return entry


def write(root: Path, classes: list[str], images: Sequence[Exported]) -> None:
    for split in SPLITS:
        (root / "annotations" / split).mkdir(parents=True)
    for image in images:
        document = Element("annotation")
        _add(document, folder=image.split, filename=image.path.rpartition("/")[2])
        _add(SubElement(document, "size"), width=image.width, height=image.height, depth=3)
        for item in image.objects:
            element = SubElement(document, "object")
            _add(element, name=item.label, truncated=0, difficult=0, **({"stage": item.stage} if item.stage else {}))
            # Most readers parse integers, and a box must not round to nothing.
            x1, y1 = min(round(item.box[0]), image.width - 1), min(round(item.box[1]), image.height - 1)
            x2, y2 = max(round(item.box[2]), x1 + 1), max(round(item.box[3]), y1 + 1)
            _add(SubElement(element, "bndbox"), xmin=x1, ymin=y1, xmax=x2, ymax=y2)
        indent(document)
        ElementTree(document).write(root / "annotations" / image.split / f"{stem_of(image.path)}.xml", "utf-8")


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
