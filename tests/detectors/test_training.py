import json
import shutil
from itertools import cycle

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from support import field_files, hashes, merged, write

from leafcurate import CurateError, Dataset, load_detector, train
from leafcurate.augment.recipe import load_recipe
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.inference.detections import Outputs, decode
from leafcurate.detectors.libraries.ultralytics_api import xywh2xyxy
from leafcurate.detectors.models.registry import MODELS, checked_switches
from leafcurate.detectors.training.batches import EpochSampler, StreamDataset
from leafcurate.detectors.training.fine_tuning import continued
from leafcurate.detectors.training.metrics import plan_scoring
from leafcurate.schemas.records import Object

QUICK = {"epochs": 1, "imgsz": 64, "pretrained": False}


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.parametrize(("model", "format"), [*zip(MODELS, cycle(["yolo", "coco"])), ("yolo26n", None)])
def test_a_run_holds_weights_config_and_metrics_and_leaves_the_data_alone(tmp_path, model, format):
    dataset, run = merged(tmp_path, field_files(range(10))), tmp_path / "run"
    dataset.split()
    data = tmp_path / "out" if format else dataset.path
    if format:
        dataset.export(data, format)
    before = hashes(data)
    train(data, model, run, **QUICK)
    assert hashes(data) == before
    assert sorted(path.name for path in run.iterdir()) == [
        "best.safetensors",
        "config.json",
        "data.json",
        "metrics.json",
        "results.csv",
    ]
    loaded, written = load_detector(run), metrics(run)
    assert written["parameters"] == sum(parameter.numel() for parameter in loaded.parameters())
    assert (written["scored_on"], written["scores"]["val"]["images"], written["start"]) == ("test", 2, "scratch")
    with pytest.raises(CurateError, match="never overwritten"):
        train(data, model, run, **QUICK)


def test_sensors_are_standardised_on_train_alone(tmp_path):
    write(tmp_path, {"s.csv": "file,temperature\n" + "".join(f"p{seed},{seed}\n" for seed in range(9))})
    dataset = merged(tmp_path, field_files(range(10)), sensors=tmp_path / "s.csv")
    dataset.split()
    train(dataset, "aslvn", tmp_path / "run", **QUICK)
    [sensor] = load_detector(tmp_path / "run").config.sensors
    assert sensor.mean == pytest.approx(
        np.mean([i.sensors["temperature"] for i in dataset.images() if i.split == "train" and i.sensors])
    )


def test_a_time_budget_ends_the_run(tmp_path, leaves):
    train(leaves, "yolov8n", tmp_path / "run", **QUICK | {"epochs": 10_000, "minutes": 0.01})
    written = metrics(tmp_path / "run")
    assert 0 < written["best_epoch"] <= written["epochs_run"] < 100
    field = [i for i in leaves.images() if i.split == "test" and i.status == "kept" and not i.objects[0].automatic]
    assert (
        written["scores"]["test"]["images"] == len(field) < written["scores"]["test_automatic"]["images"] + len(field)
    )
    assert (written["scored_on"], written["photos"]) == ("test", "field photos with drawn boxes")
    assert written["mix"] == {"field": 0.75, "lab": 0.25}


def test_field_photos_choose_the_epoch_and_a_time_limit_samples_the_rest(tmp_path):
    def photos(count, setting, provenance):
        objects = [Object("x/a", (0, 0, 5, 5), provenance=provenance)]
        return [Example(f"{provenance}{n}", "", (9, 9), True, objects, [], setting) for n in range(count)]

    held_out = photos(5000, "lab", "auto") + photos(9, "field", "model") + photos(300, "field", "source")
    plan = plan_scoring(tmp_path, {"val": held_out, "test": held_out}, 2, False)
    sizes = {name: len(examples) for name, examples in plan.entries.items()}
    assert sizes == {"val": 200, "val_automatic": 100, "test": 300, "test_automatic": 100}
    assert {example.objects[0].provenance for example in plan.entries[plan.chosen_on]} == {"source"}
    assert plan_scoring(tmp_path, {"val": held_out, "test": held_out[:9]}, None, False).headline == "val"
    with pytest.raises(CurateError, match="no box in val to score against"):
        plan_scoring(tmp_path, {"val": photos(9, "field", "model"), "test": held_out}, None, False)


def test_fine_tuning_keeps_what_the_run_knows_of_each_class_whatever_its_number(run):
    earlier, images = load_detector(run), torch.rand(1, 3, 64, 64)
    config = replace(earlier.config, classes=["new/disease", *reversed(earlier.config.classes)])
    before, after = earlier(images)[0], continued(run, config).eval()(images)[0]
    torch.testing.assert_close(after[:, [0, 1, 2, 3, 6, 5]], before)


def test_a_fine_tuned_run_is_never_scored_on_what_the_first_run_saw(tmp_path, orchard, run):
    changed = Dataset(shutil.copytree(orchard.path, tmp_path / "dataset"))
    changed.split("1:7:4", fresh=True)
    train(changed, None, tmp_path / "tuned", from_run=run / "best.safetensors", epochs=1)
    first = {image.id: image.split for image in orchard.images()}
    unseen = [image for image in changed.images() if image.split == first[image.id] == "test"]
    written = metrics(tmp_path / "tuned")
    assert (written["start"], written["scores"]["test"]["images"]) == ("the weights of run", len(unseen))
    assert written["map50"] == written["scores"]["test"]["map50"] > 0.3
    with pytest.raises(CurateError, match="holds aslvn, not bsmamba"):
        train(changed, "bsmamba", tmp_path / "other", from_run=run)


@pytest.fixture
def data(tmp_path, leaves):
    with open_training_data(leaves.path, None, tmp_path) as opened:
        yield opened


def test_each_epoch_draws_the_recipe_afresh(data):
    stream = ExampleStream(data.splits["train"][:4], load_recipe("tomato"), {"lab": 1})
    images = StreamDataset(stream, ModelConfig(model="", classes=data.classes, imgsz=64))
    draws, epochs = EpochSampler(stream, seed=0), []
    for draws.epoch in (0, 1):
        epochs.append({images[draw]["img"].tobytes() for draw in draws})
    assert (len(epochs[0]), len(epochs[1]), len(epochs[0] & epochs[1])) == (12, 12, 4)


def test_the_training_targets_played_back_as_detections_score_one(data):
    examples, config = data.splits["val"], ModelConfig(model="", classes=data.classes, imgsz=320)
    found = []
    for index, example in enumerate(examples):
        batch = StreamDataset(ExampleStream(examples), config).batch([(index, 0, 0)])
        scores = 0.9 * np.eye(len(data.classes))[batch["cls"][:, 0].astype(int)]
        found.append(decode(config, Outputs(320 * xywh2xyxy(batch["bboxes"])[None], scores[None]), 0, example.size))
    assert match(data.classes, examples, found).score.map50_95 == pytest.approx(1)
    assert match(data.classes, examples, found[::-1]).score.map50_95 < 0.3


def test_rtdetr_trains_and_is_scored(tmp_path):
    source = write(tmp_path / "source", field_files(range(6)))
    train(source, "rtdetr-l", tmp_path / "run", **QUICK)
    assert "train/giou_loss" in (tmp_path / "run/results.csv").read_text()
    assert metrics(tmp_path / "run")["parameters"] > 30e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "resnet"}, "unknown model"),
        ({"imgsz": 100}, "multiple of 32"),
        ({"switches": {"latent": False}}, "simam, neck, bifpn"),
        ({"device": "cuda:99"}, "no device cuda:99"),
        ({"fold": 2}, "has no fold 2"),
        ({"mix": {"nowhere": 0.5}}, "the mix names 'nowhere'"),
        ({"pretrained": True}, "cannot download"),
    ],
)
def test_bad_options_leave_no_run_folder(tmp_path, split_once, options, message):
    with pytest.raises(CurateError, match=message):
        train(split_once, out=tmp_path / "run", **{"model": "bsmamba"} | QUICK | options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", MODELS)
def test_each_detector_overfits_16_real_images(tmp_path, corpus, model):
    photos = sorted((corpus / "field-labelme").glob("*.jpg"))[::39]
    files = [file for photo in photos for file in (photo, photo.with_suffix(".json"))]
    source = write(
        tmp_path / "sixteen", {f"{split}/{f.name}": f.read_bytes() for f in files for split in ("train", "val")}
    )
    switches = {"small": True} if "small" in checked_switches(model, {}) else {}
    train(source, model, tmp_path / "run", epochs=40, imgsz=128, pretrained=False, switches=switches)
    written = metrics(tmp_path / "run")
    assert (written["scored_on"], written["scores"]["train"]["images"]) == ("train", 16)
    assert written["map50"] >= 0.9
