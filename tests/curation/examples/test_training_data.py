import shutil
from pathlib import Path

import pytest
from support import YOLO_ROW, encoded, field_files, jpeg, manifest, picture, write

from leafcurate import CurateError
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import open_training_data

SIZE = (160, 120)


def opened(path, tmp_path, fold=None):
    with open_training_data(path, fold, tmp_path) as data:
        return data, {split: len(examples) for split, examples in data.splits.items()}


def yolo(root, splits, config=""):
    files = {"data.yaml": f"names: [tomato/healthy]\n{config}"}
    for split, images in splits.items():
        for index, data in enumerate(images):
            files |= {f"images/{split}/{index}.jpg": data, f"labels/{split}/{index}.txt": YOLO_ROW}
    return write(root, files)


def photos(seeds):
    return [jpeg(seed, SIZE) for seed in seeds]


@pytest.mark.parametrize(("format", "zipped"), [("yolo", False), ("coco", True)])
def test_an_export_gives_the_same_examples_as_its_dataset(tmp_path, leaves, format, zipped):
    leaves.augment("apricot")
    out = tmp_path / "out"
    leaves.export(out, format)
    out = Path(shutil.make_archive(out, "zip", tmp_path, "out")) if zipped else out
    (dataset, _), (export, _) = opened(leaves.path, tmp_path), opened(out, tmp_path)
    assert (export.recipe, export.classes) == (dataset.recipe, dataset.classes)
    for split in ("train", "val", "test"):
        assert described(export.splits[split]) == described(dataset.splits[split])
    first, second = (ExampleStream(data.splits["train"], data.recipe, data.mix) for data in (dataset, export))
    assert first.epoch(1) == second.epoch(1)


def described(examples):
    return [(e.id, e.domain, e.source, [(o.label, o.box, o.stage) for o in e.objects]) for e in examples]


def test_stage_classes_stay_classes(tmp_path, leaves):
    leaves.export(tmp_path / "out", stage_classes=True)
    assert opened(tmp_path / "out", tmp_path)[0].classes == manifest(tmp_path / "out")["classes"]


def test_leaks_in_a_published_split_are_left_out_of_train(tmp_path):
    leaks = [encoded(picture(20, SIZE).rotate(180)), jpeg(30, SIZE)]
    source = yolo(tmp_path / "s", {"train": photos(range(8)) + leaks, "val": photos([20, 21]), "test": photos([30])})
    data, sizes = opened(source, tmp_path)
    assert sizes == {"train": 8, "val": 2, "test": 1}
    assert "2 images left out" in data.notes[0]


def test_missing_splits_are_made(tmp_path):
    assert opened(write(tmp_path / "a", field_files(range(20))), tmp_path)[1] == {"train": 14, "val": 4, "test": 2}
    source = yolo(tmp_path / "b", {"train": photos(range(9)), "test": photos([30])})
    assert opened(source, tmp_path)[1] == {"train": 7, "val": 2, "test": 1}


def test_validating_on_train_is_a_fit_check_only_for_a_tiny_set(tmp_path, monkeypatch):
    declared = yolo(tmp_path / "a", {"train": photos(range(10))}, "train: images/train\nval: images/train")
    copied = yolo(tmp_path / "b", {"train": photos(range(10)), "val": photos(range(10))})
    for source in (declared, copied):
        data, sizes = opened(source, tmp_path)
        assert (data.fit_check, sizes) == (True, {"train": 10, "val": 10, "test": 0})
    monkeypatch.setattr("leafcurate.curation.examples.training_data.FIT_CHECK_IMAGES", 9)
    for source in (declared, copied):
        data, sizes = opened(source, tmp_path)
        assert (data.fit_check, sizes) == (False, {"train": 7, "val": 2, "test": 1})


def test_a_dataset_needs_a_current_split(tmp_path, leaves):
    leaves.merge(write(tmp_path / "more", field_files([0])))
    with pytest.raises(CurateError, match="came after the split"):
        opened(leaves.path, tmp_path)
    leaves.undo()
    leaves.undo()
    with pytest.raises(CurateError, match="has no split"):
        opened(leaves.path, tmp_path)
