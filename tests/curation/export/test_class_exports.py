import io
import json

import polars as pl
import pytest
from PIL import Image
from support import BLIGHT, by_path, field_files, hashes, jpeg, labelme, merged, shape, write

from leafcurate import CurateError, Dataset, audit

HEALTHY = "tomato/healthy"


@pytest.fixture
def dataset(tmp_path):
    """One photo of one class, one of two, one that is empty, and one with a class but no box."""
    files = field_files(range(3))
    files["p1.json"] = labelme(shape(), shape(HEALTHY, [(60, 10), (90, 30)]), image="p1.jpg")
    files["p2.json"] = labelme(image="p2.jpg")
    dataset = merged(tmp_path, files)
    dataset.merge(write(tmp_path / "classes", {"Apple scab/p3.jpg": jpeg(3)}), setting="field")
    return dataset


def photos_in(out):
    return {(*path.split("/")[:2], path.split("/")[2][:2]) for path in hashes(out) if path.endswith(".jpg")}


def test_folders_hold_the_photos_of_one_class_boxed_or_not(tmp_path, dataset):
    notes = dataset.export(out := tmp_path / "out", "folders").notes
    assert photos_in(out) == {("train", "tomato___late_blight", "p0"), ("train", "apple___scab", "p3")}
    assert sum(note.startswith("1 photos left out") for note in notes) == 2
    (back := Dataset(tmp_path / "back")).merge(out)
    assert [(image.image_label, image.objects) for image in back.images()] == [
        ("apple/scab", []),
        (None, by_path(dataset)["p0.jpg"].objects),
    ]


def test_crops_hold_one_image_for_each_object(tmp_path, dataset):
    dataset.export(out := tmp_path / "out", "crops")
    assert sorted((path.parent.name, Image.open(path).size) for path in out.rglob("*.jpg")) == [
        ("tomato___healthy", (30, 20)),
        ("tomato___late_blight", (40, 40)),
        ("tomato___late_blight", (40, 40)),
    ]


def test_every_split_has_every_class_folder_and_none_outlasts_its_export(tmp_path):
    dataset = merged(tmp_path, field_files(range(9)) | field_files([9], ["grape/esca"]))
    dataset.split()
    dataset.export(out := tmp_path / "out", "folders")
    assert len(list(out.glob("*/grape___esca"))) == 3
    assert audit(out).verdict == "no leakage"
    dataset.export(out, "coco")
    assert {path.name for path in out.iterdir() if path.is_dir()} == {"images", "annotations"}


def test_parquet_holds_pixels_class_and_boxes_and_merges_back(tmp_path, dataset):
    dataset.export(out := tmp_path / "out", "parquet")
    file = out / "data/train-00000-of-00001.parquet"
    names = json.loads(pl.read_parquet_metadata(file)["huggingface"])["info"]["features"]["label"]["names"]
    rows = {row["image"]["path"][:2]: row for row in pl.read_parquet(file).iter_rows(named=True)}
    assert names == ["apple/scab", HEALTHY, BLIGHT]
    assert {name: row["label"] for name, row in rows.items()} == {"p0": 2, "p1": None, "p2": None, "p3": 0}
    assert (rows["p1"]["objects"]["bbox"], rows["p1"]["objects"]["category"]) == (
        [[10, 20, 40, 40], [60, 10, 30, 20]],
        [2, 1],
    )
    assert (rows["p2"]["objects"]["bbox"], rows["p3"]["objects"]) == ([], None)
    assert Image.open(io.BytesIO(rows["p0"]["image"]["bytes"])).size == (100, 80)
    (back := Dataset(tmp_path / "back")).merge(out)
    assert {i.id: (i.annotation, i.image_label, i.objects) for i in back.images()} == {
        i.id: (i.annotation, i.image_label, i.objects) for i in dataset.images()
    }


@pytest.mark.parametrize(
    ("options", "message"), [({"format": "crops", "tile": 640}, "with boxes"), ({"tile": 8}, "64")]
)
def test_options_that_cannot_work(tmp_path, dataset, options, message):
    with pytest.raises(CurateError, match=message):
        dataset.export(tmp_path / "out", **options)
