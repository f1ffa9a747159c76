"""Damaged annotation files give findings or errors: never a traceback, and never a box that the file does not state."""

import json
import random
import re
from contextlib import suppress

import pytest
from support import BLIGHT, SIZE, coco, jpeg, labelme, shape, voc, write

from leafcurate import CurateError
from leafcurate.converters.formats import read_source
from leafcurate.converters.placement import place
from leafcurate.converters.source import Source

BOXES = [(10, 20, 50, 60), (62, 12, 92, 36)]
POLYGON = [[62, 12], [92, 24], [70, 36]]
FILES = {
    "a.json": json.dumps(labelme(shape(), shape(points=POLYGON, kind="polygon"))),
    "c.json": json.dumps(coco({}, {"bbox": [62, 12, 30, 24], "segmentation": [[62, 12, 92, 24, 70, 36]]})),
    "a.xml": voc(*BOXES),
    "c.xml": f'<annotations><image name="a.jpg" width="100" height="80">'
    f'<box label="{BLIGHT}" xtl="10" ytl="20" xbr="50" '
    f'ybr="60"/><polygon label="{BLIGHT}" points="62,12;92,24;70,36"/></image></annotations>',
    "c.csv": f"filename,class,xmin,ymin,xmax,ymax\na.jpg,{BLIGHT},10,20,50,60\na.jpg,{BLIGHT},62,12,92,36\n",
    "a.txt": "0 0.300000 0.500000 0.400000 0.500000\n0 0.770000 0.300000 0.300000 0.300000\n",
}
NUMBER = re.compile(r"\d+(\.\d+)?")
NOT_NUMBERS = ["null", "NaN", "1e999", '"x"', "[]", "{}", "true", "", "\0", "[[1]]"]


def spoil_a_value(text, rng):
    match = rng.choice(list(NUMBER.finditer(text)))
    return text[: match.start()] + rng.choice(NOT_NUMBERS) + text[match.end() :]


def scramble(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        data[start : start + rng.choice([0, 1, 5, 1000])] = rng.choice(
            [b"", rng.randbytes(2), data[:20], b"-", b"9" * 30]
        )
    return bytes(data)


def placed_boxes(root):
    source = Source(root, "source")
    with suppress(CurateError):
        return [shape.box for entry in read_source(source)[0] for shape in place(entry, SIZE, 1, source)[0]]
    return []


@pytest.mark.parametrize("name", FILES)
def test_mutations(tmp_path, name):
    root, rng = write(tmp_path, {"a.jpg": jpeg(), "classes.txt": BLIGHT, name: FILES[name]}), random.Random(name)
    assert [tuple(map(round, box)) for box in placed_boxes(root)] == BOXES
    for _ in range(300):
        write(root, {name: (text := spoil_a_value(FILES[name], rng))})
        assert {tuple(map(round, box)) for box in placed_boxes(root)} <= set(BOXES), text
        write(root, {name: (data := scramble(FILES[name], rng))})
        assert all(0 <= x1 < x2 <= SIZE[0] and 0 <= y1 < y2 <= SIZE[1] for x1, y1, x2, y2 in placed_boxes(root)), data
