import json

import numpy as np
import pytest
from support import field_files, hashes, merged, write
from ultralytics.utils.ops import xywh2xyxy

from leafcurate import CurateError, evaluate, load_detector, train
from leafcurate.augment.recipe import load_recipe
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.inference.detections import Outputs, decode
from leafcurate.detectors.training.batches import Draws, Examples, collate

QUICK = {"epochs": 1, "imgsz": 64, "pretrained": False}


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.parametrize(("model", "format"), [("bsmamba", "yolo"), ("aslvn", "coco"), ("yolo26n", None)])
def test_a_run_holds_weights_config_and_metrics_and_leaves_the_data_alone(tmp_path, leaves, model, format):
    data = leaves.path
    if format:
        leaves.export(data := tmp_path / "out", format)
    before = hashes(data)
    train(data, model, run := tmp_path / "run", **QUICK)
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
    assert (written["scored_on"], written["scores"]["val"]["images"], written["start"]) == ("val", 20, "scratch")
    assert 0 <= written["map50_95"] <= written["map50"] <= 1
    with pytest.raises(CurateError, match="never overwritten"):
        train(data, model, run, **QUICK)


def test_sensors_are_standardised_on_train_alone(tmp_path):
    write(tmp_path, {"s.csv": "file,heat\n" + "".join(f"p{seed},{seed}\n" for seed in range(9))})
    dataset = merged(tmp_path, field_files(range(10)), sensors=tmp_path / "s.csv")
    dataset.split()
    train(dataset, "aslvn", tmp_path / "run", **QUICK)
    [sensor] = load_detector(tmp_path / "run").config.sensors
    assert sensor.mean == pytest.approx(
        np.mean([i.sensors["heat"] for i in dataset.images() if i.split == "train" and i.sensors])
    )


def test_a_time_budget_ends_the_run(tmp_path, leaves):
    train(leaves, "yolov8n", tmp_path / "run", **QUICK | {"epochs": 10_000, "minutes": 0.01})
    assert 0 < metrics(tmp_path / "run")["epochs_run"] < 100


@pytest.fixture
def data(tmp_path, leaves):
    with open_training_data(leaves.path, None, tmp_path) as opened:
        yield opened


def test_each_epoch_draws_the_recipe_afresh(data):
    recipe, examples = load_recipe("tomato"), data.splits["train"][:4]
    images = Examples(examples, ModelConfig(model="", classes=data.classes, imgsz=64), recipe)
    draws, epochs = Draws(examples, recipe, originals=True, seed=0), []
    for draws.epoch in (0, 1):
        epochs.append({images[draw]["img"].tobytes() for draw in draws})
    assert (len(epochs[0]), len(epochs[1]), len(epochs[0] & epochs[1])) == (12, 12, 4)


def test_the_training_targets_played_back_as_detections_score_one(data):
    examples, config = data.splits["val"], ModelConfig(model="", classes=data.classes, imgsz=320)
    found = []
    for index, example in enumerate(examples):
        batch = collate([Examples(examples, config)[index, 0, 0]])
        scores = 0.9 * np.eye(len(data.classes))[batch["cls"][:, 0].int().numpy()]
        found.append(
            decode(config, Outputs(320 * xywh2xyxy(batch["bboxes"]).numpy()[None], scores[None]), 0, example.size)
        )
    assert match(data.classes, examples, found).score.map50_95 == pytest.approx(1)
    assert match(data.classes, examples, found[::-1]).score.map50_95 < 0.3


def test_rtdetr_trains_and_is_scored(tmp_path):
    source = write(tmp_path / "source", field_files(range(6)))
    train(source, "rtdetr-l", tmp_path / "run", **QUICK)
    assert "train/giou_loss" in (tmp_path / "run/results.csv").read_text()
    assert evaluate(tmp_path / "run").table["run"]["M params"] > 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "resnet"}, "unknown model"),
        ({"imgsz": 100}, "multiple of 32"),
        ({"switches": {"latent": False}}, "simam, neck, bifpn"),
        ({"device": "cuda:99"}, "no device cuda:99"),
        ({"fold": 2}, "has no fold 2"),
    ],
)
def test_bad_options_leave_no_run_folder(tmp_path, split_once, options, message):
    with pytest.raises(CurateError, match=message):
        train(split_once, out=tmp_path / "run", **{"model": "bsmamba"} | QUICK | options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", ["bsmamba", "aslvn"])
def test_each_detector_overfits_16_real_images(tmp_path, corpus, model):
    photos = sorted((corpus / "field-labelme").glob("*.jpg"))[::39]
    files = [file for photo in photos for file in (photo, photo.with_suffix(".json"))]
    source = write(
        tmp_path / "sixteen", {f"{part}/{f.name}": f.read_bytes() for f in files for part in ("train", "val")}
    )
    train(source, model, tmp_path / "run", epochs=40, imgsz=128, pretrained=False)
    written = metrics(tmp_path / "run")
    assert (written["scored_on"], written["scores"]["train"]["images"]) == ("train", 16)
    assert written["map50"] >= 0.9
