import inspect
import json
from collections import Counter

import pytest
from PIL import Image
from support import field_files, write

from leafcurate import CurateError, Dataset, demo, run_pipeline
from leafcurate.pipeline.file import STEPS

START = "dataset: leaves\nmerge: {sources: [field]}\n"


def test_one_file_runs_every_step_with_paths_relative_to_it(tmp_path):
    steps = """
split:
  ratios: 7:2:1
augment: {recipe: mine.yaml}
export: {out: out, format: coco}
train: {data: out, model: yolov8n, out: run, epochs: 1, imgsz: 64, pretrained: false}
"""
    write(tmp_path / "field", field_files(range(10)))
    write(tmp_path, {"p.yaml": START + steps, "mine.yaml": "steps: [flip]"})
    summaries = run_pipeline(tmp_path / "p.yaml")
    assert [summary.title.split()[0] for summary in summaries] == [
        "Merged",
        "Deduplicated",
        "Split",
        "Saved",
        "Exported",
        "Trained",
    ]
    assert [row["images"] for row in summaries[4].table.values()] == [14, 2, 1]
    assert json.loads((tmp_path / "run/metrics.json").read_text("utf-8"))["recipe"]["name"] == "mine"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("exprot: {out: out}", "unknown field `exprot`"),
        ("export: {out: out, format: tfrecord}", "cannot export as 'tfrecord'"),
        ("train: {model: bsmamaba, out: run}", "unknown model"),
        ("train: {model: aslvn, out: field}", "never overwritten"),
        ("train: {out: run}", "needs a `model`"),
        ("train: [{from: a, out: b}, {model: aslvn, out: a}]", r"[/\\]a: "),
        ("train: [{model: aslvn, out: a}, {from: a, out: field}]", "never overwritten"),
        ("augment: {recipe: potato}", "no such recipe"),
        ("relabel: {map: gone.yaml}", "gone.yaml: no such file"),
        ('include: {where: "crop = \'tomato"}', "crop = 'tomato"),
        ("export: {out: out, mix: {lab: 7}}", "lab"),
        ("exclude: {}", "needs `where`, `cap` or both"),
        ("steps: [dedupe]", "so `merge` must be one of its entries"),
        ("split: {folds: 5}\nexport: {out: out}", "needs a `fold`"),
        ("split: {folds: 2}\ntrain: [{model: aslvn, out: a, fold: 1}, {model: aslvn, out: b, fold: 3}]", "from 1 to 2"),
        ("split: {folds: 2}\ntrain: [{model: aslvn, out: a, fold: all}, {model: aslvn, out: b, fold: x}]", "fold 'x'"),
    ],
)
def test_a_mistake_in_a_late_step_is_found_before_the_first_runs(tmp_path, steps, message):
    write(tmp_path / "field", field_files([0]))
    with pytest.raises(CurateError, match=message):
        run_pipeline(write(tmp_path, {"p.yaml": START + steps}) / "p.yaml")
    assert not (tmp_path / "leaves").exists()


def test_steps_run_in_their_own_order_and_no_other_is_added(tmp_path):
    write(tmp_path / "a", field_files(range(6)))
    write(tmp_path / "b", field_files(range(6, 9)))
    text = """
dataset: leaves
steps:
  - merge: {sources: [a], map: map.yaml}
  - dedupe
  - split: {ratios: "4:1:1", fresh: true}
  - merge: {sources: [b]}
"""
    write(tmp_path, {"p.yaml": text, "map.yaml": "tomato/late_blight: tomato/leaf_mold"})
    assert len(run_pipeline(tmp_path / "p.yaml")) == 4
    found = Counter((image.objects[0].label, image.split) for image in Dataset(tmp_path / "leaves").images())
    mold, blight = "tomato/leaf_mold", "tomato/late_blight"
    assert found == {(mold, "train"): 4, (mold, "val"): 1, (mold, "test"): 1, (blight, None): 3}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[dedupe, splt]", "step 2 is `splt`, and must be one of merge"),
        ("[{split: {sed: 1}}]", "step 1 .split.: .*unknown field `sed`"),
        ("[{dedupe: {}, split: {}}]", "step 1 must be one command"),
    ],
)
def test_a_wrong_step_is_named_by_its_number(tmp_path, steps, message):
    with pytest.raises(CurateError, match=rf"p\.yaml: {message}"):
        run_pipeline(write(tmp_path, {"p.yaml": f"dataset: leaves\nsteps: {steps}"}) / "p.yaml")


@pytest.mark.parametrize("name", STEPS)
def test_a_step_has_a_key_for_each_option_of_its_method(name):
    options = set(inspect.signature(getattr(Dataset, name)).parameters) - {"self", "suggest"}
    fields = STEPS[name].__struct_fields__
    assert {"run" if field == "run_folder" else field for field in fields} == options  # a step has a method `run`


def test_the_edits_come_between_dedupe_and_split(tmp_path):
    write(tmp_path / "field", field_files(range(12), labels=("tomato/healthy", "tomato/late_blight")))
    edits = """
relabel: {map: map.yaml}
exclude: {where: "label = 'tomato/leaf_mold'"}
include: {where: "path = 'p1.jpg'"}
split: {ratios: "5:1:1"}
"""
    write(tmp_path, {"p.yaml": START + edits, "map.yaml": "tomato/late_blight: tomato/leaf_mold"})
    run_pipeline(tmp_path / "p.yaml")
    in_use = Counter(image.objects[0].label for image in Dataset(tmp_path / "leaves").images() if image.split)
    assert in_use == {"tomato/healthy": 6, "tomato/leaf_mold": 1}


def test_the_demo_finds_its_planted_copies_and_marks_its_images(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"demo/mine.txt": "x"}))
    demo(train=False)
    images = Dataset("demo-2/leaves").images()
    assert sum(image.status == "kept" for image in images) == 36 + 30 + 9 + 24
    assert all(b"synthetic" in Image.open(path).info["comment"] for path in tmp_path.glob("demo-2/sources/**/*.jpg"))
    assert (tmp_path / "demo-2/yolo/data.yaml").exists()
