import json
import subprocess
import sys

import pytest
import torch
from networks import model_of, parameters, with_statistics

from leafcurate import CurateError, compress, predict
from leafcurate.detectors import run_folder
from leafcurate.detectors.compression.pruning import prune
from leafcurate.detectors.config import Sensor
from leafcurate.detectors.models.registry import MODELS, checked_switches
from leafcurate.detectors.training.compression_loss import CompressionLoss
from leafcurate.detectors.training.job import Compression

COMPRESSIBLE = [name for name in MODELS if "small" in checked_switches(name, {})]
SENSORS = [Sensor("heat", 20, 5), Sensor("ndvi", 0.6, 0.1)]


@pytest.mark.parametrize("name", COMPRESSIBLE)
def test_a_pruned_model_is_smaller_and_loads_without_pickle(tmp_path, name):
    model, images = model_of(name, sensors=SENSORS).eval(), torch.rand(1, 3, 64, 96)
    before = parameters(model)
    prune(model, 0.4)
    run_folder.save(model, tmp_path)
    assert parameters(model) < 0.85 * before
    assert torch.equal(run_folder.load(tmp_path)(images)[0], model(images)[0])


def test_pruning_takes_the_channels_that_the_penalty_silenced():
    model = with_statistics(model_of("aslvn"))
    norm = model.model[1].context.body[1].bn
    norm.weight.data[::2] = 0
    prune(model, 0.5)
    assert (len(norm.weight), bool(norm.weight.all())) == (512, True)


def test_the_student_has_the_papers_size():
    assert parameters(model_of("aslvn", {"small": True})) == pytest.approx(3.7e6, rel=0.1)


@pytest.mark.parametrize("name", COMPRESSIBLE)
def test_distillation_alone_pulls_a_student_towards_its_teacher(tmp_path, name):
    teacher, student = with_statistics(model_of(name)), model_of(name, {"small": True}).train()
    run_folder.save(teacher, tmp_path)
    distillation, batch = (
        CompressionLoss(Compression(teacher=str(tmp_path)), student),
        {"img": torch.rand(2, 3, 64, 64), "sensors": None},
    )
    optimizer, losses = torch.optim.Adam([*student.parameters(), *distillation.parameters()]), []
    for _ in range(6):
        losses.append(distillation(student, student.run(batch), batch)["distil_loss"])
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.7 * losses[0]


def test_compress_ends_in_one_table_and_its_files_predict_without_torch(tmp_path, orchard, run):
    table = compress(run, out=tmp_path / "small", epochs=1, pretrained=False).table
    assert list(table) == ["teacher.onnx", "pruned.onnx", "student.onnx", "student-int8.onnx"]
    assert table["pruned.onnx"]["MB"] < 0.97 * table["teacher.onnx"]["MB"]  # this teacher is mostly backbone
    assert table["student-int8.onnx"]["MB"] < 0.5 * table["student.onnx"]["MB"]
    assert "train/distil_loss" in (tmp_path / "small/student/results.csv").read_text()
    photo = next(orchard.path.with_name("photos").glob("*.jpg"))
    script = "import sys; sys.modules['torch'] = None; from leafcurate.cli.app import main; main()"
    arguments = ["predict", tmp_path / "small/teacher.onnx", photo, "--out", tmp_path / "a", "--confidence", "0.05"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    predict(run, photo, out=tmp_path / "b", confidence=0.05)
    first, second = (json.loads((tmp_path / name / "predictions.json").read_text())[0]["objects"][0] for name in "ab")
    assert (first["label"], first["stage"], first["box"]) == (
        second["label"],
        second["stage"],
        pytest.approx(second["box"], abs=0.1),
    )
    with pytest.raises(CurateError, match="never overwritten"):
        compress(run, out=tmp_path / "small")
