"""The main job on real images, with the exports checked by the tools that will read them."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import BLIGHT, hashes, manifest
from ultralytics.cfg import get_cfg
from ultralytics.data import build_yolo_dataset

from leafcurate import Dataset, audit

SOURCES = ["plantvillage-tomato", "plantdoc", "taiwan-layout", "field-labelme"]


@pytest.fixture(scope="module")
def job(tmp_path_factory, corpus):
    root, before = tmp_path_factory.mktemp("job"), hashes(corpus)
    dataset = Dataset(root / "leaves")
    dataset.merge(*(corpus / source for source in SOURCES))
    merged = dataset.images()
    dataset.dedupe()
    dataset.split("7:2:1")
    tables = {}
    for format, recipe in (("yolo", "tomato"), ("coco", "apricot")):
        dataset.augment(recipe)
        tables[format] = dataset.export(root / "out", format).table
        (root / "out").rename(root / format)
    assert hashes(corpus) == before
    return root, merged, dataset.images(), tables


def from_source(images, source):
    return [image for image in images if any(origin.source == source for origin in image.origins)]


def test_taiwans_270_files_leave_30_images(job):
    taiwan = from_source(job[2], "taiwan-layout")
    assert (sum(len(image.origins) for image in taiwan), sum(image.status == "kept" for image in taiwan)) == (270, 30)


def test_every_field_box_arrives_with_its_stage(job):
    stages = [item.stage for image in from_source(job[1], "field-labelme") for item in image.objects]
    assert (stages.count("early"), stages.count("late"), len(stages)) == (230, 866, 1096)


def test_three_spellings_are_one_label(job):
    for source in SOURCES[:3]:
        labels = {item.label for image in from_source(job[1], source) for item in image.objects}
        assert {label for label in labels if "late" in label} - {"potato/late_blight"} == {BLIGHT}


def test_ultralytics_reads_every_image_and_box_of_a_moved_export(job, monkeypatch):
    from ultralytics.data import utils

    monkeypatch.setattr(utils, "check_font", lambda *_: None)  # it would download one
    data, before = (
        utils.check_det_dataset(job[0] / "yolo/data.yaml", autodownload=False),
        hashes(job[0] / "yolo/images"),
    )
    for split, row in job[3]["yolo"].items():
        labels = build_yolo_dataset(get_cfg(), data[split], 16, data, mode="val").labels
        boxes = {label["im_file"]: len(label["cls"]) for label in labels}
        assert (len(boxes), sum(boxes.values())) == (row["images"], row["boxes"])
        stated = [image for image in manifest(job[0] / "yolo")["images"] if image["split"] == split]
        assert Counter(Path(label["im_file"]).name for label in labels) == {
            Path(image["path"]).name: image.get("repeats", 1) for image in stated
        }
    assert hashes(job[0] / "yolo/images") == before


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_pycocotools_scores_a_moved_export_against_itself_at_one(job, split):
    file = job[0] / f"coco/annotations/instances_{split}.json"
    truth, annotations = COCO(file), json.loads(file.read_text("utf-8"))["annotations"]
    assert len(annotations) == job[3]["coco"][split]["boxes"]
    assert all((job[0] / "coco/images" / split / image["file_name"]).is_file() for image in truth.imgs.values())
    evaluation = COCOeval(truth, truth.loadRes([annotation | {"score": 1.0} for annotation in annotations]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1.0)


def test_a_second_search_of_the_exported_photos_finds_no_leak(job, tmp_path):
    """The index is approximate, and proposes slightly other pairs once the duplicates are out of it."""
    shutil.copytree(job[0] / "yolo/images", tmp_path / "images", ignore=shutil.ignore_patterns("*-aug?.jpg"))
    result = audit(tmp_path)
    assert len(result.parts) == 3
    assert [finding for finding in result.findings if finding.kind in ("leak", "same_subject")] == []
