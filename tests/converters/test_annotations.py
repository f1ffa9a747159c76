"""Each annotation format, tidy and untidy, with the boxes that it must give."""

import base64
import io
import json
import os

import numpy as np
import openpyxl
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from support import (
    BLIGHT,
    BOX,
    YOLO_ROW,
    boxes_of,
    by_path,
    coco,
    encoded,
    jpeg,
    kinds,
    labelme,
    merged,
    shape,
    voc,
    write,
)

from leafcurate import Dataset
from leafcurate.converters.labelme import document
from leafcurate.converters.masks import rings_of
from leafcurate.schemas.records import Object

NAMES = {"data.yaml": f"names: ['{BLIGHT}', tomato/healthy]"}
CSV = "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,80,{},10,20,50,60\n"


def cvat(body):
    return f'<annotations><image name="a.jpg" width="100" height="80">{body}</image></annotations>'


def voc_object(body, heading=""):
    size = "<size><width>100</width><height>80</height></size>"
    return f"<annotation>{heading}{size}<object><name>{BLIGHT}</name>{body}</object></annotation>"


def tags(names, values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in zip(names.split(), values, strict=True))


def bndbox(*corners):
    return f"<bndbox>{tags('xmin ymin xmax ymax', corners)}</bndbox>"


def attribute(name, value):
    return f"<attributes><attribute>{tags('name value', [name, value])}</attribute></attributes>"


def one(tmp_path, files):
    dataset = merged(tmp_path, {"a.jpg": jpeg()} | files)
    return by_path(dataset)["a.jpg"], kinds(dataset)


def mask_pixels():
    mask = np.zeros((80, 100), np.uint8)
    mask[20:60, 10:50] = 1
    return mask


def rle(compressed):
    if not compressed:
        edges = np.flatnonzero(np.diff(mask_pixels().ravel("F"), prepend=0, append=1))
        return {"size": [80, 100], "counts": np.diff(edges, prepend=0).tolist()}
    return {"size": [80, 100], "counts": coco_mask.encode(np.asfortranarray(mask_pixels()))["counts"].decode()}


def xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


PADDED_MASK = base64.b64encode(encoded(Image.fromarray(mask_pixels()[15:, 5:] * 255), "PNG")).decode()
DIAMOND = [[30, 20], [50, 40], [30, 60], [10, 40]]
GIVE_THE_BOX = {
    "labelme reversed corners": {"a.json": labelme(shape(points=[[50, 20], [10, 60]]))},
    "labelme four corners": {"a.json": labelme(shape(points=[[10, 20], [50, 20], [50, 60], [10, 60]]))},
    "labelme circle": {"a.json": labelme(shape(points=[[30, 40], [42, 56]], kind="circle"))},
    "labelme polygon": {"a.json": labelme(shape(points=DIAMOND, kind="polygon"))},
    "labelme oriented": {"a.json": labelme(shape(points=DIAMOND, kind="oriented_rectangle"))},
    "labelme with no shape type": {"a.json": labelme(shape(points=DIAMOND, kind=None))},
    "anylabeling rotation": {"a.json": labelme(shape(points=DIAMOND, kind="rotation", direction=0.78))},
    "labelme mask": {"a.json": labelme(shape(points=[[5, 15], [99, 79]], kind="mask", mask=PADDED_MASK))},
    "labelme null flags": {"a.json": labelme(shape(flags=None), flags=None, imageData=None)},
    "labelme group 0": {
        "a.json": labelme(
            shape(points=[[10, 20], [20, 30]], group_id=0), shape(points=[[40, 50], [50, 60]], group_id=0)
        )
    },
    "voc": {"a.xml": voc(BOX)},
    "voc decimal commas": {"a.xml": voc(("10,0", "20,0", "50,0", "60,0"))},
    "voc reversed corners": {"a.xml": voc((50, 60, 10, 20))},
    "voc and the same csv": {"a.xml": voc(BOX), "train_labels.csv": CSV.format(BLIGHT)},
    "csv": {"labels.csv": CSV.format(BLIGHT)},
    "csv from a spreadsheet": {
        "labels.csv": "Boxes, 2024;;\r\n\r\n"
        f"Class;File name;xmin;ymin;xmax;ymax\r\n{BLIGHT};a.jpg;10,0;20;50;60\r\n;;;;;\r\n"
    },
    "xlsx": {
        "labels.xlsx": xlsx([["Boxes"], ["filename", "class", "xmin", "ymin", "xmax", "ymax"], ["a.jpg", BLIGHT, *BOX]])
    },
    "coco": {"c.json": coco({})},
    "coco ids from 0, as text": {
        "c.json": coco(
            {"image_id": "0", "category_id": 7, "id": 0},
            images=[{"id": 0, "file_name": "C:\\data\\a.jpg"}],
            categories=[{"id": 0, "name": "leaves"}, {"id": "7", "name": BLIGHT}],
        )
    },
    "coco polygon alone": {"c.json": coco({"bbox": [], "segmentation": [np.ravel(DIAMOND).tolist()]})},
    "coco rle": {"c.json": coco({"bbox": None, "segmentation": rle(compressed=False)})},
    "coco compressed rle": {"c.json": coco({"bbox": None, "segmentation": rle(compressed=True)})},
    "cvat box": {"annotations.xml": cvat(f'<box label="{BLIGHT}" xtl="10" ytl="20" xbr="50" ybr="60"/>')},
    "cvat turned box": {
        "annotations.xml": cvat(f'<box label="{BLIGHT}" xtl="10" ytl="20" xbr="50" ybr="60" rotation="90"/>')
    },
    "cvat polygon": {"annotations.xml": cvat(f'<polygon label="{BLIGHT}" points="30,20;50,40;30,60;10,40"/>')},
    "cvat ellipse": {"annotations.xml": cvat(f'<ellipse label="{BLIGHT}" cx="30" cy="40" rx="20" ry="20"/>')},
    "cvat mask": {
        "annotations.xml": cvat(f'<mask label="{BLIGHT}" rle="40, 1600" left="10" top="19" width="40" height="41"/>')
    },
    "yolo": NAMES | {"a.txt": YOLO_ROW},
    "yolo confidence": NAMES | {"a.txt": f"{YOLO_ROW} 0.93\n\n"},
    "yolo commas": NAMES | {"a.txt": YOLO_ROW.replace(" ", ",")},
    "yolo decimal commas": NAMES | {"a.txt": YOLO_ROW.replace(".", ",")},
    "yolo polygon": NAMES | {"a.txt": "0 0.3 0.25 0.5 0.5 0.3 0.75 0.1 0.5"},
    "yolo pose": {"data.yaml": f"kpt_shape: [2, 2]\nnames: ['{BLIGHT}']", "a.txt": f"{YOLO_ROW} 0.2 0.3 0.4 0.6"},
    "yolo pose, undeclared": {"classes.txt": BLIGHT, "a.txt": f"{YOLO_ROW} 0.2 0.3 2.000000 0 0 0"},
    "yolo pose, damaged keypoint": NAMES | {"a.txt": f"{YOLO_ROW} 0.2 0.4 2 true 0.6 2"},
    "yolo oriented corners": NAMES | {"a.txt": "0 0.1 0.5 0.3 0.250 0.5 0.5 0.3 0.75"},
    "voc polygon": {"a.xml": voc_object(f"<polygon>{tags('x1 y1 x2 y2 x3 y3 x4 y4', np.ravel(DIAMOND))}</polygon>")},
    "voc polygon of points": {
        "a.xml": voc_object("<polygon>" + "".join(f"<pt>{tags('x y', point)}</pt>" for point in DIAMOND) + "</polygon>")
    },
    "voc from 1": {"a.xml": voc_object(bndbox(11, 21, 50, 60), "<source><database>The VOC2007</database></source>")},
    "voc by roboflow": {
        "a.xml": voc_object(bndbox(11, 21, 51, 61), "<source><database>roboflow.com</database></source>")
    },
    "yolo classes.txt": {"labels/classes.txt": f"{BLIGHT}\r\n", "labels/a.txt": YOLO_ROW},
}


@pytest.mark.parametrize("case", GIVE_THE_BOX)
def test_gives_the_box_and_no_finding(tmp_path, case):
    image, found = one(tmp_path, GIVE_THE_BOX[case])
    assert (boxes_of(image), image.objects[0].label, image.annotation, found) == ([BOX], BLIGHT, "boxed", [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "files",
    [
        {"a.json": json.dumps(labelme(shape("褐腐病_早期")), ensure_ascii=False, indent=1)},
        {"a.xml": '<?xml version="1.0" encoding="utf-8"?>\n' + voc(BOX, name="褐腐病_早期")},
        {"labels.csv": CSV.format("褐腐病_早期")},
        {"classes.txt": "褐腐病_早期\n", "a.txt": f"{YOLO_ROW}\n"},
    ],
    ids=["json", "xml", "csv", "yolo"],
)
def test_encodings_and_line_ends(tmp_path, files, encoding):
    image, found = one(tmp_path, {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()})
    assert (boxes_of(image), set(found) - {"guessed_encoding"}) == ([BOX], set())
    assert (image.objects[0].label, image.objects[0].stage) == ("apricot/brown_rot", "early")


LOSE_A_BOX = {
    "no area": {"a.xml": voc(BOX, (30, 30, 30, 50))},
    "wholly outside": {"a.xml": voc(BOX, (200, 10, 250, 50))},
    "not a number": {"a.xml": voc(BOX, (1, 1, "abc", 50))},
    "labelme one point": {"a.json": labelme(shape(), shape(points=[[1, 1]]))},
    "labelme unknown type": {"a.json": labelme(shape(), shape(points=DIAMOND, kind="bezier"))},
    "under a pixel": {"a.xml": voc(BOX, (30, 30, 30.4, 30.5))},
    "fractions for pixels": {"a.xml": voc(BOX, (0, 0, 1, 1))},
    "labelme no label": {"a.json": labelme(shape(), shape(""))},
    "coco unknown category": {"c.json": coco({}, {"category_id": 9})},
    "coco short rle": {"c.json": coco({}, {"bbox": None, "segmentation": {"size": [80, 100], "counts": "55"}})},
    "coco negative size": {"c.json": coco({}, {"bbox": [50, 50, -20, 10]})},
    "yolo class past the names": NAMES | {"a.txt": f"{YOLO_ROW}\n2 0.5 0.5 0.1 0.1"},
    "yolo nan": NAMES | {"a.txt": f"{YOLO_ROW}\n0 nan 0.5 0.1 0.1"},
    "yolo pixels": NAMES | {"a.txt": f"{YOLO_ROW}\n0 30 40 40 40"},
    "yolo short row": NAMES | {"a.txt": f"{YOLO_ROW}\n0 0.5 0.5"},
    "yolo run together, ragged": NAMES | {"a.txt": f"{YOLO_ROW}\n0 0.7 0.5 0.42 0.31 0.25 0.8 0.4 0.375"},
}


@pytest.mark.parametrize("case", LOSE_A_BOX)
def test_an_image_that_lost_a_box_is_reported_and_held_back(tmp_path, case):
    image, found = one(tmp_path, LOSE_A_BOX[case])
    assert (boxes_of(image), image.annotation, found) == ([BOX], "incomplete", ["dropped_box"])


def test_a_yolo_finding_names_file_and_line(tmp_path):
    [finding] = merged(tmp_path, NAMES | {"a.jpg": jpeg(), "a.txt": f"{YOLO_ROW}\n\n5 0.5 0.5 0.1 0.1"}).findings()
    assert (finding.path, finding.line) == ("a.txt", 3)


def test_yolo_rows_run_together_give_the_exact_boxes(tmp_path):
    image, found = one(
        tmp_path, NAMES | {"a.txt": "0 0.300000 0.500000 0.400000 0.5000001 0.750000 0.250000 0.100000 0.250000"}
    )
    assert (boxes_of(image), found) == ([BOX, (70, 10, 80, 30)], [])
    assert [item.label for item in image.objects] == [BLIGHT, "tomato/healthy"]


def test_yolo_mixes_boxes_and_polygons(tmp_path):
    image, _ = one(tmp_path, NAMES | {"a.txt": f"{YOLO_ROW}\n1 0.1 0.1 0.5 0.1 0.3 0.5"})
    assert [item.polygon for item in image.objects] == [None, [[10, 8, 50, 8, 30, 40]]]


@pytest.mark.parametrize(
    ("box", "size", "expected", "annotation", "found"),
    [
        (BOX, (0, 0), BOX, "boxed", ["declared_size"]),
        (BOX, None, BOX, "boxed", ["declared_size"]),
        ((20, 40, 100, 120), (200, 160), BOX, "boxed", ["declared_size"]),
        (BOX, (640, 640), BOX, "boxed", ["declared_size"]),
        (BOX, (80, 100), BOX, "boxed", ["declared_size"]),
        ((10, 20, 400, 60), (640, 640), (10, 20, 100, 60), "incomplete", ["clipped_box", "declared_size"]),
        ((-1, 20, 101, 60), (100, 80), (0, 20, 100, 60), "boxed", []),
        ((10, 20, 150, 60), (100, 80), (10, 20, 100, 60), "boxed", ["clipped_box"]),
    ],
)
def test_declared_sizes_and_overhang(tmp_path, box, size, expected, annotation, found):
    image, reported = one(tmp_path, {"a.xml": voc(box, size=size)})
    assert (boxes_of(image), image.annotation, reported) == ([expected], annotation, found)


def test_points_and_lines_are_counted_and_never_make_an_image_empty(tmp_path):
    marks = [shape(points=[[5, 5]], kind="point"), shape(kind="line")]
    dataset = merged(
        tmp_path, {"a.jpg": jpeg(), "a.json": labelme(shape(), *marks), "b.jpg": jpeg(1), "b.json": labelme(*marks)}
    )
    assert [image.annotation for image in dataset.images()] == ["boxed", "incomplete"]
    assert [finding.cause for finding in dataset.findings()] == [f"2 points or lines on {n}.jpg" for n in "ab"]


def test_shapes_join_only_under_one_label_and_one_group(tmp_path):
    other = [[60, 10], [70, 30]]
    shapes = [shape(), shape(points=other), shape("tomato/healthy", group_id=1), shape("apple/scab", other, group_id=1)]
    assert len(one(tmp_path, {"a.json": labelme(*shapes)})[0].objects) == 4


def test_a_compressed_rle_gives_the_outlines_of_its_mask(tmp_path):
    mask = np.kron(np.random.default_rng(0).random((8, 10)) < 0.3, np.ones((10, 10))).astype(np.uint8)
    counts = coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
    image, _ = one(tmp_path, {"c.json": coco({"bbox": None, "segmentation": {"size": [80, 100], "counts": counts}})})
    assert image.objects[0].polygon == rings_of(mask)[0]


def test_a_repeated_box_is_kept_once(tmp_path):
    image, found = one(tmp_path, {"a.xml": voc(BOX, BOX)})
    assert (boxes_of(image), found) == ([BOX], ["repeated_box"])


def test_coco_crowds_and_repeated_ids(tmp_path):
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}, {"id": 2, "file_name": "c.jpg"}]
    stated = coco({"iscrowd": 1}, {"bbox": [1, 1, 5, 5]}, {"image_id": 2}, images=images)
    dataset = merged(tmp_path, {"a.jpg": jpeg(), "b.jpg": jpeg(1), "c.jpg": jpeg(2), "c.json": stated})
    assert [(i.annotation, len(i.objects)) for i in dataset.images()] == [
        ("boxed", 2),
        ("incomplete", 0),
        ("incomplete", 0),
    ]
    assert kinds(dataset) == ["crowd", "dropped_box"]
    assert [item.difficult for item in dataset.images()[0].objects] == [True, False]


def test_empty_label_file_is_empty_and_no_label_file_is_unlabelled(tmp_path):
    files = NAMES | {"a.jpg": jpeg(), "a.txt": YOLO_ROW, "b.jpg": jpeg(1), "b.txt": "", "c.jpg": jpeg(2, field=False)}
    dataset = merged(tmp_path, files)
    assert [image.annotation for image in dataset.images()] == ["boxed", "empty", "unlabelled"]
    assert dataset.export(tmp_path / "out").table["train"] == {"images": 2, "augmented": 0, "empty": 1, "boxes": 1}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.json": json.dumps(labelme(shape()))[:60]}, "truncated"),
        ({"b.json": ""}, "empty"),
        ({"b.xml": voc(BOX)[:-5]}, "not valid XML"),
        ({"b.xml": '<!DOCTYPE a [<!ENTITY x "boom">]>' + voc(BOX, name="&x;")}, "entities"),
    ],
)
def test_a_broken_annotation_file_leaves_its_photo_unlabelled(tmp_path, files, cause):
    dataset = merged(tmp_path, {"a.jpg": jpeg(), "a.xml": voc(BOX), "b.jpg": jpeg(1)} | files)
    [finding] = dataset.findings()
    assert (finding.path, by_path(dataset)["b.jpg"].annotation) == (next(iter(files)), "unlabelled")
    assert cause in finding.cause


def test_an_annotation_file_over_2_gb_is_refused_unread(tmp_path):
    source = write(tmp_path / "source", {"a.jpg": jpeg(), "a.xml": voc(BOX), "big.json": ""})
    os.truncate(source / "big.json", 2 * 1024**3 + 1)
    dataset = Dataset(tmp_path / "dataset")
    dataset.merge(source)
    assert "2 GB" in dataset.findings()[0].cause


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": labelme(shape("Brown Rot-Late"))},
        {"a.json": labelme(shape("brown rot", flags={"early": False, "late": True}))},
        {"a.json": labelme(shape("brown rot"), flags={"晚期": True})},
        {"a.json": labelme(shape("brown rot", description="late stage"))},
        {"a.json": labelme(shape("brown rot", attributes={"Stage": "Late"}))},
        {"a.json": labelme(shape("brown rot", flags={"late": True}), flags={"early": True})},
        {"late/b.jpg": jpeg(1), "late/b.json": labelme(shape("brown rot"))},
        {"brown_rot_late/b.jpg": jpeg(1), "brown_rot_late/b.json": labelme(shape("brown rot"))},
        {"c.json": coco({"attributes": {"stage": "late"}}, categories=[{"id": 1, "name": "brown rot"}])},
        {
            "c.xml": cvat(
                '<box label="brown rot" xtl="1" ytl="2" xbr="5" ybr="6"><attribute name="stage">late</attribute></box>'
            )
        },
    ],
)
def test_stages_wherever_people_write_them(tmp_path, files):
    objects = [item for image in merged(tmp_path, {"a.jpg": jpeg()} | files).images() for item in image.objects]
    assert [(item.label, item.stage) for item in objects] == [("apricot/brown_rot", "late")]


TURNED = {
    "coco": {"c.json": coco({"bbox": [30, 30, 40, 20], "attributes": {"rotation": 30}, "segmentation": []})},
    "cvat": {"c.xml": cvat(f'<box label="{BLIGHT}" xtl="30" ytl="30" xbr="70" ybr="50" rotation="30"/>')},
    "voc": {"a.xml": voc_object(bndbox(30, 30, 70, 50) + attribute("rotation", "30.0"))},
    "robndbox": {"a.xml": voc_object(f"<robndbox>{tags('cx cy w h angle', [50, 40, 40, 20, np.pi / 6])}</robndbox>")},
    "yolo radians": NAMES | {"a.txt": f"0 0.5 0.5 0.4 0.25 {np.pi / 6 - np.pi}"},
    "yolo degrees": NAMES | {"a.txt": "0 0.5 0.5 0.4 0.25 -150"},
    "labelimg_obb": NAMES | {"a.txt": "YOLO_OBB\n0 50 40 40 20 -30\n"},
    "dota": {"labelTxt/a.txt": f"gsd:null\r\n37.68 21.34 72.32 41.34 62.32 58.66 27.68 38.66 {BLIGHT} 0\r\n"},
}


@pytest.mark.parametrize("case", TURNED)
def test_a_turned_box_keeps_its_corners(tmp_path, case):
    image, found = one(tmp_path, TURNED[case])
    corners = sorted(np.reshape(image.objects[0].polygon, (4, 2)).round(2).tolist())
    assert corners == [[27.68, 38.66], [37.68, 21.34], [62.32, 58.66], [72.32, 41.34]]
    assert (boxes_of(image), found) == ([(27.68, 21.34, 72.32, 58.66)], [])


@pytest.mark.parametrize("value", [3, 87.5])
def test_a_sixth_value_that_may_be_an_angle_an_id_or_a_percentage_is_not_guessed(tmp_path, value):
    image, found = one(tmp_path, NAMES | {"a.txt": f"{YOLO_ROW} {value}"})
    assert (image.objects, image.annotation == "boxed", "dropped_box" in found) == ([], False, True)


def test_voc_that_copies_the_standards_heading_but_counts_from_0(tmp_path):
    heading = "<source><database>The VOC2007 Database</database></source>"
    assert boxes_of(one(tmp_path, {"a.xml": voc_object(bndbox(0, 20, 50, 60), heading)})[0]) == [(0, 20, 50, 60)]


@pytest.mark.parametrize("format", ["coco", "voc", "labelme"])
def test_a_difficult_object_stays_so_in_the_exported_files(tmp_path, format):
    files = {"a.jpg": jpeg(), "a.xml": voc_object(bndbox(*BOX) + "<difficult>1</difficult>")}
    merged(tmp_path, files | {"b.jpg": jpeg(1), "b.xml": voc(BOX)}).export(tmp_path / "out", format=format)
    (tmp_path / "out/leafcurate-export.json").unlink()
    again = Dataset(tmp_path / "again")
    again.merge(tmp_path / "out")
    assert [item.difficult for image in again.images() for item in image.objects] == [True, False]


@pytest.mark.parametrize(
    ("bbox", "expected"), [([0.1, 0.25, 0.4, 0.5], [BOX]), ([0.3, 0.5, 0.4, 0.5], [])], ids=["corner", "maybe centre"]
)
def test_coco_in_fractions_is_scaled_or_held_back(tmp_path, bbox, expected):
    image, _ = one(tmp_path, {"c.json": coco({"bbox": bbox})})
    assert (boxes_of(image), image.annotation == "boxed") == (expected, bool(expected))


def labels_by_path(tmp_path, files):
    photos = [name for name, content in files.items() if content is None]
    dataset = merged(tmp_path, files | {name: jpeg(seed) for seed, name in enumerate(photos)})
    return [[item.label for item in by_path(dataset)[name].objects] for name in photos]


SWAPPED = f"tomato/healthy\n{BLIGHT}"
TWO_BATCHES = {"one/images/a.jpg": None, "one/labels/a.txt": YOLO_ROW, "two/b.jpg": None, "two/b.txt": YOLO_ROW}


@pytest.mark.parametrize(
    ("lists", "second"),
    [
        ({"one/data.yaml": NAMES["data.yaml"], "two/classes.txt": SWAPPED}, ["tomato/healthy"]),
        (NAMES | {"two/obj.names": SWAPPED}, ["tomato/healthy"]),
        (NAMES | {"two.yaml": "train: two\nnames: [tomato/healthy]"}, ["tomato/healthy"]),
        ({"config/data.yaml": NAMES["data.yaml"]}, [BLIGHT]),
        ({"one/data.yaml": NAMES["data.yaml"]}, []),
        (NAMES | {"two/data.yaml": "names: [tomato/healthy"}, []),
        (NAMES | {"two/x.names": SWAPPED, "two/y.names": BLIGHT}, []),
    ],
)
def test_each_yolo_batch_goes_by_its_own_names(tmp_path, lists, second):
    assert labels_by_path(tmp_path, TWO_BATCHES | lists) == [[BLIGHT], second]


def test_yolo_ids_that_count_from_1_hold_the_batch_back(tmp_path):
    rows = {"a.txt": "1" + YOLO_ROW[1:], "b.txt": "2" + YOLO_ROW[1:]}
    dataset = merged(tmp_path, NAMES | rows | {"a.jpg": jpeg(), "b.jpg": jpeg(1)})
    assert not any(image.annotation == "boxed" for image in dataset.images())
    assert any("count from 1" in finding.cause for finding in dataset.findings())


@pytest.mark.parametrize("format", ["cvat", "coco"])
def test_one_name_in_several_subsets(tmp_path, format):
    labels = {"north": BLIGHT, "south": "tomato/healthy", "lost": "apple/scab"}
    box = '<box label="{}" xtl="10" ytl="20" xbr="50" ybr="60"/>'
    images = "".join(f'<image name="a.jpg" subset="{s}">{box.format(name)}</image>' for s, name in labels.items())
    files = {"annotations.xml": f"<annotations>{images}</annotations>"}
    if format == "coco":
        files = {f"annotations/instances_{s}.json": coco({}, categories=[{"id": 1, "name": labels[s]}]) for s in labels}
    photos = {"images/north/a.jpg": None, "images/south/a.jpg": None}
    assert labels_by_path(tmp_path, photos | files) == [[BLIGHT], ["tomato/healthy"]]


def test_labelmes_reserved_labels_are_not_classes(tmp_path):
    reserved = [shape("__ignore__", DIAMOND, "polygon"), shape("_background_")]
    files = {"a.json": labelme(shape(), *reserved), "b.json": labelme(*reserved), "c.json": labelme(reserved[1])}
    dataset = merged(tmp_path, files | {f"{name}.jpg": jpeg(seed) for seed, name in enumerate("abc")})
    assert [(i.annotation, len(i.objects)) for i in dataset.images()] == [("boxed", 1), ("incomplete", 0), ("empty", 0)]


@pytest.mark.parametrize(
    ("flags", "others_are_boxed", "label", "empty"),
    [
        ({"tomato/healthy": False, BLIGHT: True}, False, BLIGHT, False),
        ({"fig/rust": True, "early": True}, False, "fig/rust", False),
        ({BLIGHT: False}, False, None, False),
        ({"__ignore__": True, BLIGHT: True}, False, None, False),
        ({BLIGHT: True}, True, BLIGHT, False),
        ({"blurry": True}, True, None, False),
        ({"checked": True, "late": False}, True, None, True),
    ],
)
def test_labelme_flags_on_a_photo_with_no_shapes(tmp_path, flags, others_are_boxed, label, empty):
    others = {"b.jpg": jpeg(1), "b.json": labelme(shape())} if others_are_boxed else {}
    image, _ = one(tmp_path, {"a.json": labelme(flags=flags)} | others)
    assert (image.image_label, image.annotation == "empty") == (label, empty)


@pytest.mark.parametrize(
    ("edit", "provenance"),
    [({}, "model"), ({"label": "tomato/healthy"}, "source"), ({"points": [[10, 20], [55, 60]]}, "source")],
)
def test_a_models_box_is_a_persons_only_once_it_is_edited(tmp_path, edit, provenance):
    written = document("a.jpg", (100, 80), [Object(BLIGHT, BOX, provenance="model", confidence=0.8)])
    written["shapes"][0] |= edit
    assert one(tmp_path, {"a.json": written})[0].objects[0].provenance == provenance


def test_xml_in_its_declared_encoding(tmp_path):
    xml = '<?xml version="1.0" encoding="big5"?>' + voc(BOX, name="番茄晚疫病")
    image, found = one(tmp_path, {"a.xml": xml.encode("big5")})
    assert (image.objects[0].label, found) == (BLIGHT, [])
