import json
import shutil

import pytest
from support import hashes, write

from leafcurate import CurateError, Dataset, evaluate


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
    assert ours["stages"]["balanced_accuracy"]["value"] > 0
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
