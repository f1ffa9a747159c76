import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from support import field_files, merged, write

from leafcurate import CurateError, evaluate, train
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.training import trainer
from leafcurate.detectors.training.schedule import choose_schedule

QUICK = {"epochs": 3, "imgsz": 64, "batch": 4, "pretrained": False, "switches": {"small": True}}


@pytest.fixture
def dataset(tmp_path):
    dataset = merged(tmp_path, field_files(range(16)))
    dataset.split()
    return dataset


def interrupted(monkeypatch, steps, *arguments, **options):
    after_step = trainer.Trainer._after_step

    def stop(self):
        after_step(self)
        if self.position.steps == steps:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patched.setattr(trainer.Trainer, "_after_step", stop)
        train(*arguments, **options)


def test_a_run_resumed_within_an_epoch_ends_with_the_same_weights_though_the_dataset_changed(
    tmp_path, dataset, monkeypatch
):
    train(dataset, "aslvn", tmp_path / "whole", **QUICK)
    run = tmp_path / "run"
    interrupted(monkeypatch, 5, dataset, "aslvn", run, **QUICK)
    dataset.split(seed=9)
    with pytest.raises(CurateError, match="add --resume"):
        train(dataset, "aslvn", run, **QUICK)
    with pytest.raises(CurateError, match="was started with epochs 3"):
        train(dataset, "aslvn", run, **QUICK | {"epochs": 4}, resume=True)
    summary = train(dataset, "aslvn", run, **QUICK, resume=True)
    torch.testing.assert_close(*(load_file(folder / "best.safetensors") for folder in (run, tmp_path / "whole")))
    assert len((run / "results.csv").read_text().splitlines()) == 4
    assert train(dataset, "aslvn", run, **QUICK, resume=True) == summary


def test_a_source_that_changed_is_not_resumed(tmp_path, monkeypatch):
    source = write(tmp_path / "source", field_files(range(12)))
    interrupted(monkeypatch, 1, source, "aslvn", tmp_path / "run", **QUICK)
    with pytest.raises(CurateError, match="is not the data that"):
        train(write(source, field_files([20])), "aslvn", tmp_path / "run", **QUICK, resume=True)


def test_all_folds_give_a_mean_and_test_each_photo_once(tmp_path, dataset):
    dataset.split(folds=2)
    table = train(dataset, "bsmamba", tmp_path / "run", **QUICK | {"epochs": 1}, fold="all").table
    assert list(table) == ["fold 1", "fold 2", "mean", "deviation"]
    assert list(evaluate(tmp_path / "run").table)[2:] == ["run, mean", "run, deviation"]
    scored = json.loads((tmp_path / "run/eval/scores.json").read_text())["models"]
    assert [fold["headline"]["images"] for fold in scored] == [8, 8]


@pytest.mark.parametrize(("photos", "stops_at"), [(0, 120), (500, 95), (50_000, 60)])
def test_a_time_limit_leaves_room_for_the_last_scoring(photos, stops_at):
    running = SimpleNamespace(
        job=SimpleNamespace(schedule=SimpleNamespace(minutes=2)),
        position=SimpleNamespace(steps=10, seconds=stops_at),
        train_loader=SimpleNamespace(batch_size=16),
        examples=SimpleNamespace(val=[], scored_at_end=photos),
        seconds_a_scored_photo=0.05,
    )
    assert trainer.Trainer._time_spent(running) == pytest.approx(1)


def test_the_presets_follow_the_papers():
    tomato, apricot = (
        choose_schedule(TrainOptions(model=m, preset="paper"), "cpu", 99, "") for m in ("bsmamba", "aslvn")
    )
    assert (tomato.optimizer, tomato.weight_decay, tomato.batch, tomato.epochs, tomato.minutes) == (
        "SGD",
        5e-4,
        16,
        300,
        None,
    )
    assert [tomato.rate_at(done / 300, done, []) for done in (1.5, 3)] == pytest.approx([0.005, 0.01], rel=0.02)
    assert (apricot.optimizer, apricot.batch, apricot.rate_at(0, 0, [])) == ("Adam", 32, 0.001)
    assert apricot.rate_at(0.5, 5, [0.1, 0.3, 0.2, 0.2, 0.3]) == pytest.approx(0.0009)


def test_a_preset_trains_with_its_optimizer_and_recipe(tmp_path, dataset):
    train(dataset, "yolov8n", tmp_path / "run", preset="paper", epochs=1, imgsz=64, pretrained=False)
    written = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (written["schedule"]["optimizer"], written["recipe"]["name"], written["dataset_revision"]) == (
        "SGD",
        "tomato",
        2,
    )


# What Ultralytics starts on each GPU, with two CPU processes in their place.
WORKER = """
import os, sys, pathlib, torch
from leafcurate.detectors.training.trainer import Trainer, arguments
parallel = torch.nn.parallel.DistributedDataParallel
start = parallel.__init__
parallel.__init__ = lambda self, model, device_ids, **options: start(self, model, **options)
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}/meeting", rank=int(os.environ["RANK"]), world_size=2)
trainer = Trainer(overrides=arguments(pathlib.Path(sys.argv[1])))
torch.set_num_threads(1)
trainer.world_size, trainer._setup_ddp = 2, lambda: None
trainer.train()
print(trainer.position.steps, sum(p.double().sum().item() for p in trainer.model.parameters()), *(d[0] for d in trainer.sampler))
"""  # noqa: E501


def test_two_processes_share_the_photos_and_keep_one_model(tmp_path, dataset, monkeypatch):
    interrupted(monkeypatch, 1, dataset, "aslvn", tmp_path / "run", **QUICK)
    workers = []
    for rank in "01":
        environment = os.environ | {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, "-c", WORKER, tmp_path / "run/unfinished"]
        workers.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
    first, second = (worker.communicate(timeout=120)[0].split() for worker in workers)
    assert first[:2] == second[:2] != []
    assert (len(first[2:]), len({*first[2:], *second[2:]})) == (6, 11)
    assert "Kept epoch" in train(dataset, "aslvn", tmp_path / "run", **QUICK, resume=True).notes[1]
