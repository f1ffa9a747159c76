"""Damaged annotation files give findings or errors: never a traceback, and never a box that the file does not state.

Every format's sample is damaged, and one source for each dialect that has a parser of its own. For ten minutes of it:

    LEAFCURATE_FUZZ_ROUNDS=5000 pytest tests/converters/test_mutations.py
"""

import json
import os
import random
import re
import zlib
from contextlib import suppress

import pytest
from converters import test_masks as masks
from converters import test_tools as tools
from converters.reading import photo
from converters.samples import sample_of
from converters.test_contract import as_workbook
from support import BLIGHT, SIZE, coco, labelme, shape, write

from leafcurate import CurateError
from leafcurate.converters.formats import FORMATS, read_source
from leafcurate.converters.label_map import read_label_map
from leafcurate.converters.placement import place
from leafcurate.converters.sensor_table import read_sensor_table
from leafcurate.converters.source import Source

ROUNDS = int(os.environ.get("LEAFCURATE_FUZZ_ROUNDS", "12"))
TRIANGLE = [[62, 12], [92, 24], [70, 36]]
DIALECTS = {
    "labelme polygon": {"a.json": labelme(shape(), shape(points=TRIANGLE, kind="polygon"))},
    "coco polygon": {"c.json": coco({}, {"bbox": [62, 12, 30, 24], "segmentation": [[62, 12, 92, 24, 70, 36]]})},
    "yolo polygon": {"a.txt": "0 0.62 0.15 0.92 0.3 0.7 0.45\n", "classes.txt": BLIGHT},
    "coco rle": {"c.json": coco({"bbox": [], "segmentation": {"size": [80, 100], "counts": [820, 40, 40, 40, 7060]}})},
    "cvat mask": {
        "c.xml": '<annotations><image name="a.jpg" width="100" height="80">'
        '<mask label="scab" rle="0, 6, 2" left="10" top="20" width="4" height="2"/>'
        '<ellipse label="scab" cx="50" cy="40" rx="20" ry="10" rotation="30"/></image></annotations>'
    },
    "voc turned": {
        "a.xml": "<annotation><size><width>100</width><height>80</height></size><object><name>scab</name><robndbox>"
        "<cx>50</cx><cy>40</cy><w>30</w><h>20</h><angle>0.5</angle></robndbox></object></annotation>"
    },
    "yolo pose": {"a.txt": "0 0.3 0.5 0.4 0.5 0.2 0.4 2 0.4 0.6 2\n", "data.yaml": "kpt_shape: [2, 3]\nnames: [scab]"},
    "workbook": dict([as_workbook("t.csv", "file,class,x1,y1,x2,y2\na.jpg,scab,10,20,50,60")]),
    "label-studio brush": tools.task(tools.annotation({"rle": tools.brush(), "brushlabels": ["scab"]})),
    "label-studio min": {"p.json": [tools.FLAT]},
    "label-studio csv": {"p.csv": tools.table(tools.FLAT, tools.FLAT.values())},
    "supervisely bitmap": tools.supervisely(tools.bitmap("P", 1, zlib.compress), tags=[{"name": "late"}]),
    "via csv": {"v.csv": tools.table(tools.VIA_HEADER, ["a.jpg", "1", {}, tools.RECT, {"label": "scab"}])},
    "via 3": {"v.json": tools.VIA_3},
    "retinanet": {"t.csv": "a.jpg,10,20,50,60,0\na.jpg,62,12,92,36,1\n", "classes.csv": "scab,0\nrust,1\n"},
    "box cell": {"t.csv": 'id,width,height,bbox\na,100,80,"[10, 20, 40, 40]"\na,100,80,"[62, 12, 30, 24]"\n'},
    "one column a class": {"t.csv": "id,scab,rust,split\na,1,0,train\n"},
    "numbered classes": {"train.txt": "a.jpg 1\n", "labels.json": {"categories": [{"id": 1, "name": "scab"}]}},
    "dataset card": {
        "metadata.jsonl": {"file_name": "a.jpg", "objects": [{"bbox": [10, 20, 40, 40], "category": 1}]},
        "README.md": tools.CARD,
    },
    "coloured mask": {"masks/a.png": masks.RED_GREEN, "labelmap.txt": "rust:0,128,0::\nscab:128,0,0::\n"},
    "mask colours": {"masks/a.png": masks.RED_GREEN, "colors.json": {"scab": "#800000", "rust": [0, 128, 0]}},
}
NUMBER = re.compile(r"\d+(\.\d+)?")
NOT_NUMBERS = ["null", "NaN", "1e999", '"x"', "[]", "{}", "true", "\0", "[[1]]"]
NOT_THE_VALUE = [None, "", "x", [], {}, [None], [[]], [{}], {"x": []}, "NaN"]


def spoil_a_number(text, rng):
    matches = list(NUMBER.finditer(text))
    if not matches:
        return text
    match = rng.choice(matches)
    return text[: match.start()] + rng.choice(NOT_NUMBERS) + text[match.end() :]


def places_in(node):
    for key in range(len(node)) if isinstance(node, list) else list(node):
        yield node, key
        if isinstance(node[key], list | dict):
            yield from places_in(node[key])


def spoil_the_structure(text, rng):
    document = json.loads(text)
    parent, key = rng.choice(list(places_in(document)))
    if isinstance(parent, dict) and rng.random() < 0.3:
        del parent[key]
    else:
        parent[key] = rng.choice(NOT_THE_VALUE)
    return json.dumps(document)


def scramble(content, rng):
    data = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.randint(1, 4)):
        start, splice = rng.randrange(len(data) + 1), rng.choice([b"", rng.randbytes(2), data[:20], b"-", b"9" * 30])
        data[start : start + rng.choice([0, 1, len(splice), 5, 1000])] = splice
    return bytes(data)


def placed_boxes(root, scratch):
    source = Source(root, "source", scratch)
    with suppress(CurateError):
        return [shape.box for entry in read_source(source)[0] for shape in place(entry, SIZE, 1, source)[0]]
    return []


def rounded(boxes):
    return {tuple(map(round, box)) for box in boxes}


@pytest.mark.parametrize("name", [*FORMATS, *DIALECTS])
def test_mutations(tmp_path, name):
    files = sample_of(name) if name in FORMATS else {"a.jpg": photo()} | DIALECTS[name]
    files = {path: data if isinstance(data, str | bytes) else json.dumps(data) for path, data in files.items()}
    root, rng = write(tmp_path / "source", files), random.Random(name)
    source = Source(root, "source", tmp_path)
    assert read_source(source)[1] != ["photos"]
    assert source.findings == []
    stated = rounded(placed_boxes(root, tmp_path))
    for path, content in files.items():
        if path.lower().endswith(".jpg"):
            continue
        spoilers = [spoil_a_number] if isinstance(content, str) else []
        if path.endswith((".json", ".jsonl")):
            spoilers.append(spoil_the_structure)
        for _ in range(ROUNDS):
            for spoil in spoilers:
                text = spoil(content, rng)
                assert rounded(placed_boxes(write(root, {path: text}), tmp_path)) <= stated, text
            # Scrambled digits are other numbers, and so other boxes. They must still be boxes of the photo.
            data = scramble(content, rng)
            boxes = placed_boxes(write(root, {path: data}), tmp_path)
            assert all(0 <= x1 < x2 <= SIZE[0] and 0 <= y1 < y2 <= SIZE[1] for x1, y1, x2, y2 in boxes), data
        write(root, {path: content})


@pytest.mark.parametrize(
    ("read", "name", "text"),
    [
        (read_sensor_table, "s.csv", "file,tree,time,wind\na.jpg,12,13 May 2024 10:30,3.2 m/s\nb.jpg,7,2024-05-14,4\n"),
        (read_label_map, "m.yaml", "LB: tomato/late_blight\n1: scab\nweed: drop\n"),
        (read_label_map, "m.csv", "from,to\n1,tomato/late_blight\n"),
    ],
    ids=["sensors", "yaml map", "table map"],
)
def test_files_given_as_options(tmp_path, read, name, text):
    rng = random.Random(name)
    assert read(write(tmp_path, {name: text}) / name)
    for _ in range(ROUNDS):
        for damaged in (spoil_a_number(text, rng), scramble(text, rng)):
            with suppress(CurateError):
                read(write(tmp_path, {name: damaged}) / name)
