"""Label Studio, Supervisely, VIA, Create ML and the Hugging Face hub, in each of their dialects."""

import base64
import csv
import io
import json
import math
import zlib

import polars as pl
import pytest
from converters.reading import PHOTO, Reading, photo
from PIL import Image
from support import BLIGHT, BOX, boxes_of, by_path, encoded, jpeg, kinds, merged

from leafcurate import CurateError

SCAB = [("scab", 10, 20, 50, 60)]


def of_a(tmp_path, files):
    reading = Reading(tmp_path, {"a.jpg": PHOTO} | files)
    return reading.photos["a.jpg"], reading.kinds


def table(*rows):
    cells = [[cell if isinstance(cell, str) else json.dumps(cell) for cell in row] for row in rows]
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue()


SIZE = {"original_width": 100, "original_height": 80}
PLACE = {"x": 10, "y": 25, "width": 40, "height": 50}
RECTANGLE = PLACE | {"rectanglelabels": ["scab"]}
FLAT = {"image": "/data/upload/1/0a1b2c3d-a.jpg", "label": [RECTANGLE | SIZE], "annotator": 1, "annotation_id": 4}


def annotation(*values, **more):
    return {"result": [{"id": "r", "value": value} | SIZE for value in values]} | more


def task(*annotations, image="/data/upload/1/0a1b2c3d-a.jpg", **more):
    return {"p.json": [{"data": {"note": "seen", "photo": image}, "annotations": annotations} | more]}


def brush():
    runs = [(0, 20 * 100 + 10), *[(255, 40), (0, 60)] * 39, (255, 40), (0, 50 + 20 * 100)]
    bits = f"{100 * 80 * 4:032b}{7:05b}" + "1111" * 4 + "".join(f"100{4 * n - 1:016b}{value:08b}" for value, n in runs)
    bits += "0" * (-len(bits) % 8)
    return [int(bits[start : start + 8], 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "files",
    [
        task(annotation(RECTANGLE), image="/data/local-files/?d=field%5Ca.jpg"),
        task(annotation(RECTANGLE), image="https://bucket.example/x/a.jpg?Signature=a.b"),
        task(annotation(RECTANGLE | {"x": 50, "rotation": 90})),
        task(annotation(PLACE, PLACE | {"labels": ["scab"]})),
        task(annotation(PLACE, PLACE | {"choices": ["scab"]})),
        task(annotation({"x": 30, "y": 50, "radiusX": 20, "radiusY": 25, "ellipselabels": ["scab"]})),
        task(annotation({"format": "rle", "rle": brush(), "brushlabels": ["scab"]})),
        task(annotation(RECTANGLE), annotation(was_cancelled=True), predictions=[annotation(RECTANGLE | {"x": 1})]),
        task(completions=[annotation(RECTANGLE)]),
        {"4.json": annotation(RECTANGLE, task={"data": {"image": "s3://bucket/a.jpg"}})},
        {"min.json": [FLAT]},
        {"p.csv": table(FLAT, FLAT.values())},
    ],
)
def test_label_studio(tmp_path, files):
    assert of_a(tmp_path, files) == (SCAB, [])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (task(annotation()), ([], [])),
        (task(annotation({"choices": ["scab", "late"]})), ("scab", [])),
        (task(annotation({"choices": ["scab", "rust"]})), (None, ["several_classes"])),
        (task(annotation({"x": 1, "y": 2, "width": 0.3, "keypointlabels": ["tip"]})), ("held back", ["not_a_box"])),
        (task(annotation(PLACE)), ("held back", ["dropped_box"])),
        (task(annotation(RECTANGLE, ground_truth=True), annotation(updated_at="2030")), (SCAB, ["second_annotation"])),
        (task(annotation(RECTANGLE, updated_at="2024"), annotation(updated_at="2023")), (SCAB, ["second_annotation"])),
    ],
)
def test_label_studio_beyond_boxes(tmp_path, files, expected):
    assert of_a(tmp_path, files) == expected


def test_label_studio_finds_a_renamed_upload_and_leaves_a_predicted_photo_unlabelled(tmp_path):
    tasks = task(annotation(RECTANGLE), image="/data/upload/1/0a1b2c3d-leaf_1.jpg")["p.json"]
    tasks += task(image="b.jpg", predictions=[annotation(RECTANGLE)])["p.json"]
    reading = Reading(tmp_path, {"leaf (1).jpg": PHOTO, "b.jpg": PHOTO, "p.json": tasks})
    assert reading.photos == {"leaf (1).jpg": SCAB, "b.jpg": None}


def supervisely(*objects, **more):
    stated = [{"classTitle": "scab"} | item for item in objects]
    return {"a.jpg.json": {"size": {"width": 100, "height": 80}, "objects": stated} | more}


def bitmap(mode, colour, pack):
    data = base64.b64encode(pack(encoded(Image.new(mode, (40, 40), colour), "PNG"))).decode()
    return {"geometryType": "bitmap", "bitmap": {"data": data, "origin": [10, 20]}}


CORNERS = {"points": {"exterior": [[10, 20], [50, 60]], "interior": []}}
TRIANGLES = [{"exterior": [[10, 20], [20, 20], [15, 30]]}, {"exterior": [[50, 60], [40, 60], [45, 50]]}]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (supervisely(CORNERS) | {"meta.json": {"classes": [{"title": "scab", "shape": "rectangle"}]}}, (SCAB, [])),
        (supervisely(bitmap("P", 1, zlib.compress)), (SCAB, [])),
        (supervisely(bitmap("RGBA", (0, 0, 0, 255), bytes)), (SCAB, [])),
        (supervisely({"geometryType": "multipolygon", "parts": TRIANGLES}), (SCAB, [])),
        (
            supervisely({"geometryType": "oriented_bbox", "points": [[10, 30], [50, 50]], "angle": math.pi / 2}),
            ([("scab", 20, 20, 40, 60)], []),
        ),
        (supervisely(tags=[{"name": "scab", "value": None}, {"name": "train"}]), ("scab", [])),
        (supervisely(CORNERS | {"geometryType": "line"}), ("held back", ["not_a_box"])),
        (supervisely(CORNERS | {"geometryType": "cuboid_2d"}), ("held back", ["dropped_box"])),
    ],
)
def test_supervisely(tmp_path, files, expected):
    assert of_a(tmp_path, files) == expected


RECT = {"name": "rect", "x": 10, "y": 20, "width": 40, "height": 40}
VIA_3 = {
    "file": {"1": {"fname": "a.jpg"}},
    "view": {"5": {"fid_list": ["1"]}},
    "attribute": {"2": {"aname": "disease", "options": {"0": "rust", "1": "scab"}}},
    "metadata": {"5_x": {"vid": "5", "xy": [2, 10, 20, 40, 40], "av": {"2": "1"}}},
}
VIA_HEADER = ["#filename", "file_size", "file_attributes", "region_shape_attributes", "region_attributes"]


def via(geometry=RECT, **attributes):
    region = {"shape_attributes": geometry, "region_attributes": attributes}
    return {"a.jpg1": {"filename": "a.jpg", "regions": [region]}}


def polyline(xs, ys):
    return via({"name": "polyline", "all_points_x": xs, "all_points_y": ys}, label="scab")


@pytest.mark.parametrize(
    "document",
    [
        via(label="scab", quality="blurred"),
        via(what={"scab": True, "rust": False}, when="late"),
        via({"name": "circle", "cx": 30, "cy": 40, "r": 20}, type="scab"),
        polyline([10, 50, 50, 10, 10], [20, 20, 60, 60, 22]),
        {"_via_settings": {}, "_via_img_metadata": via(name="scab")},
        {"a.jpg1": {"filename": "a.jpg", "regions": {"0": via(label="scab")["a.jpg1"]["regions"][0]}}},
        VIA_3,
        table(VIA_HEADER, ["a.jpg", "1", {}, RECT, {"label": "scab"}]),
    ],
)
def test_via(tmp_path, document):
    assert of_a(tmp_path, {"via.csv" if isinstance(document, str) else "via.json": document}) == (SCAB, [])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (via(), ([("object", 10, 20, 50, 60)], [])),
        ({"a": {"filename": "a.jpg", "regions": []}}, (None, [])),
        ({"a": {"filename": "a.jpg", "regions": [], "file_attributes": {"class": "scab"}}}, ("scab", [])),
        (via(label={"scab": True, "rust": True}), ("held back", ["dropped_box"])),
        (polyline([10, 20, 30, 40], [20, 30, 20, 30]), ("held back", ["not_a_box"])),
        (
            via({"name": "ellipse", "cx": 30, "cy": 40, "rx": 20, "ry": 10, "theta": math.pi / 2}, label="scab"),
            ([("scab", 20, 20, 40, 60)], []),
        ),
    ],
)
def test_via_beyond_plain_boxes(tmp_path, document, expected):
    assert of_a(tmp_path, {"via.json": document}) == expected


def test_via_does_not_guess_which_attribute_is_the_class(tmp_path):
    with pytest.raises(CurateError, match="which attribute is the class: what, who"):
        of_a(tmp_path, {"via.json": via(what="scab", who="me")})


def test_create_ml_as_apple_documents_it_and_as_labelimg_saves_it(tmp_path):
    box = {"label": "scab", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
    files = {
        "all.json": [{"imagefilename": "a.jpg", "annotation": [box]}],
        "b.json": [{"image": "b.jpg", "verified": False, "annotations": []}],
    }
    assert Reading(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO} | files).photos == {"a.jpg": SCAB, "b.jpg": []}


CARD = """---
dataset_info:
  features:
  - name: objects
    sequence:
    - name: category
      dtype:
        class_label:
          names:
            '0': rust
            '1': scab
---
"""


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"objects": {"bbox": [[10, 20, 40, 40]], "category": [1]}}, (SCAB, [])),
        ({"objects": {"bbox": [[10, 20, 40, 40]], "categories": ["scab"]}}, (SCAB, [])),
        ({"objects": [{"bbox": [10, 20, 40, 40], "label": "scab"}]}, (SCAB, [])),
        ({"bboxes": [[10, 20, 40, 40]], "labels": ["scab"]}, (SCAB, [])),
        ({"objects": {"bbox": [], "category": []}}, ([], [])),
        ({"objects": {"bbox": [[10, 20, 40, 40]], "category": [0, 1]}}, ("held back", ["dropped_box"])),
        ({"label": "scab", "text": "a leaf"}, ("scab", [])),
        ({"labels": ["scab", "rust"]}, (None, ["several_classes"])),
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_image_folder(tmp_path, row, expected, suffix):
    row = {"file_name": "a.jpg"} | row
    content = json.dumps(row) if suffix == "jsonl" else table(row, row.values())
    assert of_a(tmp_path, {f"metadata.{suffix}": content, "README.md": CARD}) == expected


def parquet(rows, **features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pl.DataFrame(rows).write_parquet(content := io.BytesIO(), metadata=metadata)
    return content.getvalue()


def test_parquet_of_classes_is_merged_with_its_photos_and_splits(tmp_path):
    photos = [jpeg(seed, field=False) for seed in range(3)]
    rows = [
        {"image": {"bytes": data, "path": path}, "label": label}
        for data, path, label in zip(photos, ["../../a.jpg", "a.jpg", None], [1, 0, -1], strict=True)
    ]
    names = {"names": ["Tomato___healthy", "Tomato___Late_blight"], "_type": "ClassLabel"}
    file = "data/validation-00000-of-00002.parquet"
    dataset = merged(tmp_path, {file: parquet(rows, label=names)})
    images = {path.removeprefix(f"{file}/"): image for path, image in by_path(dataset).items()}
    assert {name: image.image_label for name, image in images.items()} == {
        "a.jpg": BLIGHT,
        "row 2/a.jpg": "tomato/healthy",
        "row 3": None,
    }
    assert (dataset.path / images["row 3"].file).read_bytes() == photos[2]
    assert ({image.origins[0].split for image in images.values()}, kinds(dataset)) == ({"val"}, [])


def test_parquet_with_masks(tmp_path):
    mask = Image.new("L", (100, 80))
    mask.paste(1, tuple(map(int, BOX)))
    rows = [{"image": photo(), "mask": encoded(mask, "PNG"), "label": BLIGHT}]
    [image] = merged(tmp_path, {"leaves.parquet": parquet(rows)}).images()
    assert (boxes_of(image), image.objects[0].label) == ([BOX], BLIGHT)


def test_a_broken_shard_costs_only_its_own_photos(tmp_path):
    shard = parquet([{"image": photo(), "label": "scab"}])
    reading = Reading(tmp_path, {"0.parquet": shard[:-20], "1.parquet": shard})
    assert (reading.photos, reading.kinds) == ({"1.parquet/row 1": "scab"}, ["broken_annotation"])


def test_a_numbered_crop_column_keeps_two_crops_apart(tmp_path):
    rows = [{"image": photo(), "crop": crop, "disease": "healthy"} for crop in (0, 1)]
    reading = Reading(tmp_path, {"t.parquet": parquet(rows, crop={"names": ["apple", "grape"]})})
    assert list(reading.photos.values()) == ["apple/healthy", "grape/healthy"]


def test_a_choice_among_drawn_photos_is_no_new_class(tmp_path):
    tasks = task(annotation(RECTANGLE))["p.json"] + task(annotation({"choices": ["blurred"]}), image="b.jpg")["p.json"]
    images = by_path(merged(tmp_path, {"a.jpg": jpeg(), "b.jpg": jpeg(1, field=False), "p.json": tasks}))
    assert (images["b.jpg"].annotation, images["b.jpg"].image_label) == ("unlabelled", None)
