import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from networks import model_of
from PIL import Image
from support import encoded, write

from leafcurate import CurateError, Dataset, Predictor, predict
from leafcurate.detectors import run_folder
from leafcurate.detectors.compression.onnx_export import add_onnx_copy
from leafcurate.schemas.boxes import iou


@pytest.fixture
def diseased(orchard):
    images = [image for image in orchard.images() if image.objects[0].stage == "late"][:6]
    return {orchard.path.with_name("photos") / image.origins[0].path: image.objects[0] for image in images}


def results(out):
    return json.loads((out / "predictions.json").read_text())


def test_boxes_land_on_the_leaves_with_a_stage_and_a_broken_photo_is_named(tmp_path, run, diseased):
    write(tmp_path, {"broken.jpg": b"no"})
    summary = predict(run, *diseased, tmp_path / "broken.jpg", out=tmp_path / "out")
    *found, broken = results(tmp_path / "out")
    hits = [
        o
        for f, true in zip(found, diseased.values(), strict=True)
        for o in f["objects"][:1]
        if iou(o["box"], true.box) > 0.5
    ]
    assert sum(hit["label"] == "apricot/brown_rot" and hit["stage"] is not None for hit in hits) >= 4
    assert (broken["error"], "broken.jpg" in summary.notes[-1]) == ("not an image", True)
    assert len(list(tmp_path.glob("out/*.jpg"))) == 6
    with pytest.raises(CurateError, match="never overwritten"):
        predict(run, *diseased, out=tmp_path / "out")


def test_a_photo_stored_sideways_gives_the_upright_ones_boxes(tmp_path, run, diseased):
    upright = Image.open(next(iter(diseased))).resize((200, 150))
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(upright.transpose(Image.Transpose.ROTATE_90), "WEBP", exif=exif, lossless=True)
    write(tmp_path, {"in/a.png": encoded(upright, "PNG"), "in/a.webp": sideways})
    predict(run, tmp_path / "in", out=tmp_path / "out", confidence=0.01)
    first, second = results(tmp_path / "out")
    assert first["objects"] == second["objects"] != []
    assert sorted(path.name for path in tmp_path.glob("out/*.jpg")) == ["a-2.jpg", "a.jpg"]


def test_pre_labels_merge_and_a_photo_with_none_stays_unlabelled(tmp_path, run, diseased):
    write(tmp_path, {"blank.png": encoded(Image.new("RGB", (128, 128), (110, 88, 66)), "PNG")})
    boxes = predict(run, *diseased, tmp_path / "blank.png", out=tmp_path / "out", format="labelme").table
    dataset = Dataset(tmp_path / "dataset")
    assert dataset.merge(tmp_path / "out").table["out"]["boxes"] == sum(row["boxes"] for row in boxes.values())
    assert "empty" not in {image.annotation for image in dataset.images()}
    assert "model-labelled" in next(tmp_path.glob("out/*.json")).read_text()
    assert {item.provenance for image in dataset.images() for item in image.objects} == {"model"}


def test_readings_change_the_result_and_blank_ones_do_not(tmp_path, run, diseased):
    first, second = list(diseased)[:2]
    write(
        tmp_path,
        {"s.csv": f"file;NDVI\n{first.name};0,5\n{second.name};\n", "other.csv": f"file,wind\n{first.name},3\n"},
    )
    predict(run, first, second, out=tmp_path / "without", confidence=0.01)
    predict(run, first, second, out=tmp_path / "with", confidence=0.01, sensors=tmp_path / "s.csv")
    assert [a == b for a, b in zip(results(tmp_path / "with"), results(tmp_path / "without"), strict=True)] == [
        False,
        True,
    ]
    with pytest.raises(CurateError, match="none of the model's readings: humidity, ndvi"):
        predict(run, first, out=tmp_path / "out", sensors=tmp_path / "other.csv")


def test_a_pickle_in_place_of_the_weights_is_not_run(tmp_path, run, diseased):
    copy = write(shutil.copytree(run, tmp_path / "run"), {"best.safetensors": f"cos\nmkdir\n(V{tmp_path}/ran\ntR."})
    with pytest.raises(CurateError, match=r"best\.safetensors: missing, damaged"):
        predict(copy, *diseased, out=tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_finished_run_predicts_on_a_cpu_without_torch(tmp_path, run, diseased):
    code = "import sys, leafcurate as l; l.predict(*sys.argv[2:], out=sys.argv[1], device='cpu'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "out", run, *diseased], text=True).split()
    assert ("onnxruntime" in modules, "torch" in modules) == (True, False)


def test_a_runs_onnx_copy_follows_its_config_and_gives_way_to_other_weights(tmp_path, run):
    changed = shutil.copytree(run, tmp_path / "run")
    write(changed, {"config.json": json.dumps(json.loads((run / "config.json").read_bytes()) | {"confidence": 0.123})})
    predictor = Predictor(changed, device="cpu")
    assert (predictor.network.runtime, predictor.config.confidence) == ("ONNX Runtime, cpu", 0.123)
    detector = run_folder.load(changed)
    next(detector.parameters()).data += 1
    run_folder.save(detector, changed)
    assert Predictor(changed, device="cpu").network.runtime == "PyTorch, cpu"
    assert Predictor(write(changed, {"best.onnx": b"damaged"}), device="cpu").network.runtime == "PyTorch, cpu"


def test_a_model_that_does_not_export_faithfully_gets_no_onnx_copy(tmp_path, capfd):
    detector = model_of("yolo26n")  # its head has no bins
    detector.config.imgsz = 64
    run_folder.save(detector, tmp_path)
    add_onnx_copy(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["best.safetensors", "config.json"]
    assert capfd.readouterr() == ("", "")


def test_arrays_pil_images_and_a_lone_weights_file_give_the_commands_boxes(tmp_path, run, diseased):
    photo = Image.open(next(iter(diseased))).resize((200, 150))
    photo.save(tmp_path / "a.png")
    predict(run / "best.safetensors", tmp_path / "a.png", out=tmp_path / "out", confidence=0.05)
    expected = [
        (item["label"], pytest.approx(item["box"], abs=0.02)) for item in results(tmp_path / "out")[0]["objects"]
    ]
    predictor = Predictor(shutil.copy(run / "best.safetensors", tmp_path / "mine.safetensors"), confidence=0.05)
    sideways = photo.transpose(Image.Transpose.ROTATE_90)
    sideways.getexif()[0x0112] = 6
    for image in (np.asarray(photo), photo, photo.convert("RGBA"), sideways, tmp_path / "a.png"):
        assert [(item.label, list(item.box)) for item in predictor(image)] == expected != []
    assert predictor(photo, {"ndvi": 0.5}) != predictor(photo)
    for wrong in (np.asarray(photo) / 255, np.zeros((3, 64, 64), np.uint8), [photo]):
        with pytest.raises(CurateError, match=r"must be uint8|cannot predict on a list"):
            predictor(wrong)
