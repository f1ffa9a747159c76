"""Lab and field photos, and what their boxes mark."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import BLIGHT, by_path, encoded, field_files, jpeg, labelme, merged, shape, write

from leafcurate import Dataset
from leafcurate.curation.merge.setting import Ground, Measured, measure_ground, settings_of

LEAF = (20, 10, 80, 70)
SPOTS = [(35, 25, 45, 35), (55, 45, 65, 55)]
BACKDROP, WHITE, FOLIAGE, BORDERLINE = Ground(0.95), Ground(1.0, cut_out=True), Ground(), Ground(0.6)


def leaf_on(ground, seed=0):
    image = Image.new("RGB", (100, 80), ground)
    ImageDraw.Draw(image).ellipse(LEAF, (60, 120 + seed, 40))
    return encoded(image, "PNG")


@pytest.mark.parametrize(
    ("ground", "may_be_lab"),
    [((240, 228, 196), True), ((70, 150, 155), True), ((130, 100, 50), False), ((120, 170, 60), False)],
)
def test_cream_and_blue_green_are_backdrops_and_soil_and_grass_are_not(ground, may_be_lab):
    image = Image.new("RGB", (100, 80), ground)
    ImageDraw.Draw(image).ellipse(LEAF, (70, 110, 60))
    assert measure_ground(np.asarray(image)).may_be_lab == may_be_lab


def boxed(boxes, seeds, label=BLIGHT):
    files = {f"l{seed}.png": leaf_on("grey", seed) for seed in seeds}
    shapes = [shape(label, [box[:2], box[2:]]) for box in boxes]
    return files | {f"l{seed}.json": labelme(*shapes, image=f"l{seed}.png") for seed in seeds}


def labels(dataset):
    return {path: {item.label for item in image.objects} for path, image in by_path(dataset).items()}


@pytest.mark.parametrize(
    "batches",  # a folder, a side, a ground, how many photos, and their setting
    [
        [("a", 9, BACKDROP, 1, "lab")],
        [("a", 9, WHITE, 30, "lab")],
        [("a", 9, BACKDROP, 18, "lab"), ("a", 9, BORDERLINE, 1, "lab"), ("a", 9, FOLIAGE, 1, "field")],
        [("a", 9, FOLIAGE, 40, "field"), ("a", 9, BACKDROP, 5, "field"), ("b", 9, WHITE, 20, "field")],
        [("a", 9, FOLIAGE, 90, "field"), ("b", 9, BACKDROP, 10, "lab")],
        [("a", 9, FOLIAGE, 90, "field"), ("a", 9, BACKDROP, 5, "field"), ("a", 7, BACKDROP, 10, "lab")],
        [("a", 9, BACKDROP, 200, "lab"), ("b", 9, FOLIAGE, 12, "field"), ("b", 9, BACKDROP, 2, "field")],
        [("a", 9, BACKDROP, 12, "lab"), ("a", 9, FOLIAGE, 10, "field"), ("a", 9, BORDERLINE, 2, "field")],
    ],
)
def test_a_photo_is_judged_with_its_batch(batches):
    photos, expected = [], []
    for folder, side, ground, count, setting in batches:
        photos += [Measured(f"{folder}/x.jpg", (side, side), ground)] * count
        expected += [setting] * count
    assert settings_of(photos) == expected


def test_only_lab_photos_are_boxed_by_colour_and_the_user_may_say_which(tmp_path):
    files = {f"{BLIGHT}/{seed}.jpg": jpeg(seed) for seed in range(4)} | {f"{BLIGHT}/stock.png": leaf_on("white")}
    dataset = merged(tmp_path, files)
    assert {(image.setting, image.annotation) for image in dataset.images()} == {("field", "unlabelled")}
    dataset.merge(tmp_path / "source", setting="lab")
    assert "unchanged" in dataset.merge(tmp_path / "source").title
    assert {image.setting for image in dataset.images()} == {"lab"}
    assert by_path(dataset)[f"{BLIGHT}/stock.png"].annotation == "boxed"


def test_photos_with_drawn_boxes_have_a_setting_which_an_export_carries(tmp_path):
    merged(tmp_path, boxed([LEAF], [0]), name="bench")
    dataset = merged(tmp_path, field_files(range(3)))
    assert [image.setting for image in dataset.images()] == ["lab", "field", "field", "field"]
    dataset.export(tmp_path / "out")
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    assert {i.id: i.setting for i in back.images()} == {i.id: i.setting for i in dataset.images()}


def test_lesion_boxes_get_their_own_class_once_the_class_also_has_leaves(tmp_path):
    dataset = merged(tmp_path, boxed(SPOTS, [0]) | boxed([LEAF], [5], "tomato/leaf_mold"))
    assert labels(dataset) == {"l0.png": {BLIGHT}, "l5.png": {"tomato/leaf_mold"}}
    dataset.merge(write(tmp_path / "leaves", boxed([LEAF], [10]) | boxed([LEAF], [15], "tomato/leaf_mold")))
    assert list(labels(dataset).values()) == [
        {BLIGHT},
        {"tomato/leaf_mold"},
        {f"{BLIGHT}_lesion"},
        {"tomato/leaf_mold"},
    ]
    dataset.merge(tmp_path / "source", boxes="leaf")
    assert labels(dataset)["l0.png"] == {BLIGHT}


def test_the_user_says_that_field_boxes_mark_lesions(tmp_path):
    merged(tmp_path, {f"{BLIGHT}/a.png": leaf_on("grey")}, name="bench")
    dataset = merged(tmp_path, field_files(range(2), [BLIGHT, "tomato/healthy"]), boxes="lesion")
    assert list(labels(dataset).values()) == [{BLIGHT}, {f"{BLIGHT}_lesion"}, {"tomato/healthy"}]


def test_a_leaf_that_was_not_sought_in_the_field_is_found_once_the_user_says_lab(tmp_path, monkeypatch):
    monkeypatch.setattr("leafcurate.curation.merge.intake.measure_ground", lambda _: FOLIAGE)
    dataset = merged(tmp_path, {f"{BLIGHT}/a.png": leaf_on("grey")})
    assert [(image.setting, image.annotation) for image in dataset.images()] == [("field", "unlabelled")]
    dataset.merge(tmp_path / "source", setting="lab")
    assert [(image.setting, image.annotation) for image in dataset.images()] == [("lab", "boxed")]
