import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load_file
from support import field_files, merged, write

from leafcurate import CurateError, evaluate, train
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_record import write_history
from leafcurate.detectors.training import checkpoint, trainer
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
    assert len((run / "results.csv").read_text("utf-8").splitlines()) == 4
    assert train(dataset, "aslvn", run, **QUICK, resume=True) == summary


def with_faulty_loss(monkeypatch, fault):
    """`fault` is given each step's number, model and losses. Returns each step's batch size."""
    loss, sizes = Detector.loss, []

    def faulty(self, batch, preds=None):
        sizes.append(len(batch["img"]))
        losses, items = loss(self, batch)
        return fault(len(sizes), self, losses), items

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Detector, "loss", faulty)
    return sizes


def test_a_run_that_runs_out_of_memory_goes_on_with_half_the_batch_and_says_so(tmp_path, dataset, monkeypatch, caplog):
    def fault(step, model, losses):
        if step in (1, 4):  # at once, and in the second epoch
            raise torch.OutOfMemoryError("CUDA out of memory")
        return losses

    sizes = with_faulty_loss(monkeypatch, fault)
    summary = train(dataset, "yolov8n", tmp_path / "run", epochs=2, imgsz=64, batch=16, pretrained=False)
    assert sizes == [11, 8, 3, 8, 4, 4, 3]
    written = json.loads((tmp_path / "run/metrics.json").read_text("utf-8"))
    assert (written["options"]["batch"], written["schedule"]["batch"], written["epochs_run"]) == (16, 4, 2)
    note = "The GPU ran out of memory with a batch of 8, so the run went on with 4"
    assert note in summary.notes
    assert note in caplog.messages


def test_no_memory_for_one_image_is_a_plain_error(tmp_path, dataset, monkeypatch):
    def fault(*_):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

    with_faulty_loss(monkeypatch, fault)
    with pytest.raises(CurateError, match="no memory even for one image of 64 px"):
        train(dataset, "yolov8n", tmp_path / "run", epochs=1, imgsz=64, batch=1, pretrained=False)


def test_float16_skips_a_step_whose_gradients_overflow_and_gives_way_if_the_loss_does(tmp_path, dataset, monkeypatch):
    firsts = []

    def fault(step, model, losses):
        firsts.append((model.precision, next(model.parameters()).sum().item()))
        return losses * {2: 1e6, 3: torch.inf}.get(step, 1)

    with_faulty_loss(monkeypatch, fault)
    run = tmp_path / "run"
    summary = train(dataset, "yolov8n", run, epochs=1, imgsz=64, batch=3, pretrained=False, precision="float16")
    precisions, weights = zip(*firsts, strict=True)
    assert precisions == ("float16",) * 3 + ("float32",) * 2
    assert weights[0] != weights[1] == weights[2] == weights[3] != weights[4]
    assert "float16 overflowed in epoch 1, so the run went on in float32" in summary.notes
    assert all(tensor.isfinite().all() for tensor in load_file(run / "best.safetensors").values())


def test_a_restored_checkpoint_is_not_left_mapped_for_windows_to_refuse_to_replace(tmp_path):
    model, file = torch.nn.Linear(2, 2), tmp_path / "checkpoint.safetensors"
    state = model, torch.nn.Linear(2, 2), torch.optim.AdamW(model.parameters(), fused=True)
    model(torch.ones(2)).sum().backward()
    state[2].step()
    checkpoint.save(file, checkpoint.Position(steps=1), *state)
    position = checkpoint.restore(file, *state)
    if sys.platform == "linux":
        assert str(file) not in [mapped.path for mapped in psutil.Process().memory_maps()]
    checkpoint.save(file, position, *state)


def test_while_excel_holds_the_results_they_go_to_a_file_beside_them(tmp_path, monkeypatch, caplog):
    rows, replace = [{"epoch": 1}, {"epoch": 2, "val/map50": 0.5}], Path.replace

    def refusing(self, target):
        if target.name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    with monkeypatch.context() as patched, (tmp_path / "results.csv").open("w"):
        if sys.platform != "win32":  # there, holding it open is enough
            patched.setattr(Path, "replace", refusing)
        write_history(tmp_path, rows[:1])
        write_history(tmp_path, rows)
    assert (tmp_path / "results-latest.csv").read_text("utf-8").splitlines() == ["epoch,val/map50", "1,", "2,0.5"]
    assert len(caplog.messages) == 1
    write_history(tmp_path, rows)
    assert [file.name for file in tmp_path.iterdir()] == ["results.csv"]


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
    scored = json.loads((tmp_path / "run/eval/scores.json").read_text("utf-8"))["models"]
    assert [fold["headline"]["images"] for fold in scored] == [8, 8]


@pytest.mark.parametrize(("photos", "stops_at"), [(0, 120), (500, 95), (50_000, 60)])
def test_a_time_limit_leaves_room_for_the_last_scoring(photos, stops_at):
    running = SimpleNamespace(
        job=SimpleNamespace(schedule=SimpleNamespace(minutes=2)),
        position=SimpleNamespace(epoch=0, draws=160, seconds=stops_at),
        sampler=range(1000),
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
    written = json.loads((tmp_path / "run/metrics.json").read_text("utf-8"))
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


@pytest.mark.skipif(sys.platform != "linux", reason="it keeps gloo on the interface `lo`, which only Linux has")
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
