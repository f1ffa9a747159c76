import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support import encoded, field_files, hashes, labelme, merged, shape, write

from leafcurate import CurateError, Dataset, evaluate, train
from leafcurate.curation.examples.splits import Example
from leafcurate.detectors import plots
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.inference.detections import Detections
from leafcurate.schemas.records import STAGES, Object


def scores(out):
    return json.loads((out / "scores.json").read_text())["models"]


def perfect(export):
    boxes = json.loads((export / "annotations/instances_test.json").read_text())["annotations"]
    return [{key: box[key] for key in ("image_id", "category_id", "bbox")} | {"score": 0.9} for box in boxes]


def test_a_run_and_a_predictions_file_share_one_table(tmp_path, orchard, run):
    orchard.export(tmp_path / "coco", "coco")
    before = hashes(run)
    write(tmp_path, {"=oracle.json": perfect(tmp_path / "coco")})
    table = evaluate(run, tmp_path / "=oracle.json", data=tmp_path / "coco", out=tmp_path / "out").table
    trained = json.loads((run / "metrics.json").read_text())["scores"]["test"]["map50"]
    ours, oracle = scores(tmp_path / "out")
    assert 0.3 < ours["headline"]["figures"]["map50"]["value"] == pytest.approx(trained, abs=0.01)
    assert (table["=oracle.json"]["mAP50-95"], oracle["gain"]["value"]) == pytest.approx((1, 1 - trained), abs=0.01)
    stages = ours["stages"]
    staged = [item for image in orchard.images() if image.split == "test" for item in image.objects if item.stage]
    assert [sum(row) for row in stages["confusion"]] == [sum(o.stage == s for o in staged) for s in STAGES]
    assert stages["balanced_accuracy"]["value"] > stages["majority_balanced_accuracy"]["value"]
    assert "By pycocotools" in (tmp_path / "out/index.html").read_text()
    assert "\n'=oracle.json," in (tmp_path / "out/comparison.csv").read_text("utf-8-sig")
    assert {f"1-run-{plot}.png" for plot in ("pr", "confusion", "losses")} <= set(hashes(tmp_path / "out"))
    assert "Where the model looks" in (tmp_path / "out/index.html").read_text()
    assert hashes(run) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 999}, "no image 999"),
        ({"category_id": 0}, "has 1 to 2"),
        ({"score": 90}, "score from 0 to 1"),
        ({"bbox": "x"}, "bbox"),
    ],
)
def test_predictions_that_do_not_fit_the_export_are_refused(tmp_path, orchard, change, message):
    orchard.export(tmp_path / "coco", "coco")
    write(tmp_path, {"p.json": [perfect(tmp_path / "coco")[0] | change]})
    with pytest.raises(CurateError, match=rf"p\.json.*{message}"):
        evaluate(tmp_path / "p.json", data=tmp_path / "coco", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_after_a_new_split_no_photo_that_the_model_saw_is_scored(tmp_path, orchard, run):
    held_out = {image.id for image in orchard.images() if image.split == "test"}
    changed = Dataset(shutil.copytree(orchard.path, tmp_path / "dataset"))
    changed.split("1:1:10")
    tested = {image.id for image in changed.images() if image.split == "test"}
    evaluate(run, data=changed, out=tmp_path / "out")
    assert scores(tmp_path / "out")[0]["headline"]["images"] == len(tested & held_out) < len(tested)


def test_re_encoded_copies_of_training_photos_in_other_data_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr("leafcurate.detectors.evaluation.report._plots", lambda *_: [])
    dataset = merged(tmp_path, field_files(range(10), size=(200, 160)))
    dataset.split()
    train(dataset, "yolov8n", tmp_path / "run", epochs=1, imgsz=64, pretrained=False)
    files = field_files(range(20, 23), size=(200, 160))
    for image in dataset.images():
        copy = Image.open(tmp_path / "source" / image.origins[0].path).resize((180, 144))
        files[f"{image.id}.jpg"] = encoded(copy, quality=70)
        files[f"{image.id}.json"] = labelme(shape(), image=f"{image.id}.jpg", size=copy.size)
    other = write(tmp_path / "other", files)
    notes = evaluate(tmp_path / "run/best.safetensors", data=other, out=tmp_path / "out").notes
    assert scores(tmp_path / "out")[0]["headline"]["images"] == 3 + 1  # the new photos, and the test photo's copy
    assert any(note.startswith("9 test photos are left out") for note in notes)


def test_each_of_many_classes_has_a_named_curve_in_a_colour_of_its_own():
    classes = [f"x/{number}" for number in range(23)]
    example = Example("", "", (9, 9), True, [Object(label, (0, 0, 5, 5)) for label in classes], [])
    nothing = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int), np.empty((0, 3)))
    panels = [axes.get_lines()[:-1] for axes in plots.precision_recall(match(classes, [example], [nothing])).axes]
    assert sorted(line.get_label().split()[0] for lines in panels for line in lines) == sorted(classes)
    assert all(len({line.get_color() for line in lines}) == len(lines) for lines in panels)


def test_chinese_labels_are_drawn_or_the_missing_font_is_named(tmp_path, caplog):
    for name in ("早疫病", "晚疫病"):
        plots.save(plots.confusion([name], [[1, 0], [0, 0]]), tmp_path / name)
    drawn = (tmp_path / "早疫病.png").read_bytes() != (tmp_path / "晚疫病.png").read_bytes()  # boxes look all alike
    assert drawn or not any("CJK" in font.name for font in plots.fontManager.ttflist)
    assert drawn != ("No installed font" in caplog.text)
