"""`label`, with the small model that has learned the synthetic orchard."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from support import encoded, write

import leafcurate
from leafcurate import CurateError, Dataset
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.labelling import pretrained, trained
from leafcurate.pipeline.demo.drawing import BROWN_PATCHES, draw_scene
from leafcurate.pipeline.file import PipelineFile
from leafcurate.schemas.boxes import iou

ROT, NEW = "apricot/brown_rot", "apricot/shot_hole"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """A folder for each class, and the box that each photo should get."""
    rng, files, truth = np.random.default_rng(7), {}, {}
    for number in range(24):
        pixels, [box] = draw_scene(rng, [BROWN_PATCHES], (128, 128), field=True)
        path = f"{'brown rot' if number < 18 else 'shot hole'}/{number}.jpg"
        files[path], truth[path] = encoded(Image.fromarray(pixels)), box
    return write(tmp_path_factory.mktemp("labelling") / "classes", files), truth


@pytest.fixture(scope="module")
def with_classes(orchard, classes):
    dataset = Dataset(shutil.copytree(orchard.path, classes[0].with_name("dataset")))
    dataset.merge(classes[0], crop="apricot", setting="field")
    dataset.split()
    return dataset


@pytest.fixture
def dataset(with_classes, tmp_path):
    return Dataset(shutil.copytree(with_classes.path, tmp_path / "dataset"))


def test_it_boxes_sure_training_photos_and_leaves_the_rest_to_review(dataset, classes, run):
    before = dataset.images()
    summary = dataset.label(run=run)
    photos = dataset.images("source = 'classes'")
    accepted = [photo for photo in photos if photo.annotation == "boxed"]
    assert len(accepted) == summary.table["accepted"]["photos"] >= 5
    assert {(photo.split, photo.image_label) for photo in accepted} == {("train", ROT)}
    for photo in accepted:
        [item] = photo.objects
        assert (item.label, item.provenance) == (ROT, "model")
        assert iou(item.box, classes[1][photo.origins[0].path]) > 0.5
    assert {photo.annotation for photo in photos if photo.image_label == NEW} == {"proposed"}
    assert any(NEW in note for note in summary.notes)
    assert dataset.images("source <> 'classes'") == [image for image in before if not image.image_label]

    assert dataset.label(run=run).title.endswith("is unchanged")
    dataset.undo()
    assert dataset.images() == before


@pytest.mark.parametrize(("role", "split"), [("train", "test"), ("val", "test"), ("train", "val")])
def test_a_run_that_has_seen_a_held_out_photo_is_refused(dataset, run, tmp_path, role, split):
    record = json.loads((run / "data.json").read_text("utf-8"))
    seen = dataset.images(f"split = '{split}' AND source = 'classes'")[0].id
    earlier = {"train": record["train"], "val": []}
    earlier[role] = [*earlier[role], seen]
    write(tmp_path / "run", {"best.safetensors": b"never loaded", "data.json": record | {"earlier": [earlier]}})
    with pytest.raises(CurateError, match=f"has seen 1 photos of the {split} split"):
        dataset.label(run=tmp_path / "run")


def test_a_run_that_has_seen_a_copy_of_a_test_photo_is_refused(dataset, classes, tmp_path):
    photo = dataset.images("split = 'test' AND source = 'classes'")[0]
    other = Dataset(tmp_path / "other")
    other.merge(write(tmp_path / "copy", {"rot/a.png": encoded(Image.open(dataset.path / photo.file), "PNG")}))
    record = {"path": str(other.path), "train": [other.images()[0].id]}
    write(tmp_path / "run", {"best.safetensors": b"never loaded", "data.json": record})
    with pytest.raises(CurateError, match="has seen 1 photos of the test split"):
        dataset.label(run=tmp_path / "run")


def test_weights_that_do_not_say_what_they_have_seen_are_refused(dataset, tmp_path):
    with pytest.raises(CurateError, match="nothing says what it was trained on"):
        dataset.label(run=write(tmp_path, {"alone.safetensors": b"never loaded"}) / "alone.safetensors")


def test_it_needs_a_split_with_every_photo_placed_and_no_folds(dataset, classes, tmp_path):
    unsplit = Dataset(tmp_path / "unsplit")
    unsplit.merge(classes[0], crop="apricot", setting="field")
    with pytest.raises(CurateError, match="has no split"):
        unsplit.label()
    dataset.split(folds=2)
    with pytest.raises(CurateError, match="is split into folds"):
        dataset.label()
    for options in ({"minutes": 0}, {"minutes": float("nan")}, {"minutes": 1, "run": "run"}):
        with pytest.raises(CurateError, match="minutes"):
            dataset.label(**options)


def test_with_no_class_only_photo_it_trains_nothing(orchard):
    assert orchard.label().title.endswith("is unchanged")
    assert not (orchard.path / "cache" / "labelling").exists()


def test_its_own_detector_learns_only_drawn_boxes_and_only_once(dataset, run, monkeypatch):
    quick = partial(TrainOptions, epochs=1, imgsz=64, pretrained=False, switches={"small": True})
    monkeypatch.setattr(trained, "TrainOptions", quick)
    dataset.label(run=run)
    summary = dataset.label()
    [weights] = dataset.path.glob("cache/labelling/*/best.safetensors")
    record = json.loads(weights.with_name("data.json").read_text("utf-8"))
    for split in ("train", "val"):
        assert set(record[split]) == {i.id for i in dataset.images(f"provenance = 'source' AND split = '{split}'")}
    assert summary.table["accepted"]["photos"] == 0  # one epoch has taught it nothing, and val shows that
    written = weights.stat().st_mtime_ns
    assert dataset.label().title.endswith("is unchanged")
    assert weights.stat().st_mtime_ns == written


def tiny_owlvit():
    from transformers import BatchEncoding, OwlViTConfig, OwlViTForObjectDetection

    torch.manual_seed(0)
    layers = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = OwlViTConfig(text_config=layers, vision_config=layers | {"image_size": 64}, projection_dim=8)
    model = OwlViTForObjectDetection(config)
    torch.nn.init.zeros_(model.box_head.dense2.weight)  # so each of the four patches gives its own square
    torch.nn.init.zeros_(model.class_head.logit_scale.weight)
    return lambda *_, **__: BatchEncoding({"input_ids": torch.ones(1, 4, dtype=torch.long)}), model


def test_with_no_drawn_boxes_a_pretrained_model_proposes_and_every_photo_waits(classes, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "_download", tiny_owlvit)
    dataset = Dataset(tmp_path / "dataset")
    dataset.merge(classes[0], crop="apricot", setting="field")
    dataset.split()
    summary = dataset.label()
    assert {image.annotation for image in dataset.images()} == {"proposed"}
    corners = dataset.objects().select("x1", "y1", "x2", "y2").to_numpy()
    assert (corners.min() >= 0, corners.max()) == (True, 128)
    assert summary.next_command[:2] == ["curate", "review"]


def test_a_pipeline_file_repeats_it(with_classes, classes, run):
    dataset = Dataset(shutil.copytree(with_classes.path, with_classes.path.with_name("by-hand")))
    dataset.label(run=run)
    labelled = dataset.images()
    dataset.report(dataset.path.with_name("by-hand-report.html"))
    file = dataset.path.with_name("by-hand-rebuild.yaml")
    [step] = [step for step in yaml.safe_load(file.read_text("utf-8"))["steps"] if "label" in step]
    dataset.undo()
    write(file.parent, {file.name: {"dataset": "by-hand", "steps": [step]}})
    leafcurate.run_pipeline(file)
    assert [image.annotation for image in dataset.images()] == [image.annotation for image in labelled]


def test_a_pipeline_file_that_labels_folds_is_refused_before_it_starts(tmp_path):
    with pytest.raises(CurateError, match="`label` needs a split by `ratios`"):
        PipelineFile(dataset="leaves", steps=[{"split": {"folds": 3}}, "label"]).check(tmp_path)
