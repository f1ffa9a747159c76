"""`format-1` was written by 0.1.0 and `format-2` by 0.2.0, from synthetic photos. `expected.json` is their listing."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from support import boxes_of, by_path

from leafcurate import Dataset, audit

HERE = Path(__file__).parent


def opened(tmp_path, name):
    return Dataset(shutil.copytree(HERE / name / "dataset", tmp_path / "dataset"))


def restricted(now, then):
    """`now` without the fields that have been added since."""
    if isinstance(then, list):
        return [restricted(*pair) for pair in zip(now, then, strict=True)]
    return {key: restricted(now[key], then[key]) for key in then} if isinstance(then, dict) else now


def listing(dataset):
    return json.loads(msgspec.json.encode({"images": dataset.images(), "findings": dataset.findings()}))


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_old_dataset_opens_whole_and_undo_returns_to_it(tmp_path, name):
    dataset, expected = opened(tmp_path, name), json.loads((HERE / name / "expected.json").read_text("utf-8"))
    for image in expected["images"]:
        for column in {"plant", "severity"} & image["sensors"].keys():
            image["keys"][column] = f"{image['sensors'].pop(column):g}"
    assert restricted(listing(dataset), expected) == expected
    dataset.split(folds=2)
    dataset.undo()
    assert restricted(listing(dataset), expected) == expected


def test_format_1_keeps_its_recipe(tmp_path):
    dataset = opened(tmp_path, "format-1")
    assert dataset.export(tmp_path / "out").table["train"]["augmented"] > 0
    assert "augment" in dataset.undo().title


def test_old_images_get_a_setting_and_only_sensor_quantities_stay_readings(tmp_path):
    images = by_path(opened(tmp_path, "format-2"))
    assert (images["Tomato_Late_blight/a.jpg"].setting, images["p1.jpg"].setting) == ("lab", "field")
    assert (images["p4.jpg"].sensors, images["p4.jpg"].keys) == ({"temperature": 24.5}, {"plant": "3", "severity": "1"})


def test_the_next_dedupe_gives_back_the_photos_that_were_wrongly_dropped(tmp_path):
    dataset = opened(tmp_path, "format-2")
    before = by_path(dataset)
    dataset.dedupe()
    images = by_path(dataset)
    for name, kept_instead in {"day1.jpg": "day3.jpg", "day2.jpg": "day3.jpg", "may.jpg": "june.jpg"}.items():
        assert (before[name].status, images[name].status) == ("duplicate", "kept")
        assert (images[name].group, images[name].split) == (images[kept_instead].group, before[kept_instead].split)
    assert (boxes_of(images["day1.jpg"]), images["may.jpg"].annotation) == ([(86, 66, 94, 74)], "empty")
    assert {images["p0.jpg"].status, images["p0-copy.jpg"].status} == {"kept", "duplicate"}
    for reviewed in ("p1.jpg", "day3.jpg"):
        assert [item.provenance for item in images[reviewed].objects] == ["review"]
        assert images[reviewed].objects == before[reviewed].objects
    assert images["p3.jpg"].status == "excluded"
    assert (before["p4.jpg"].split, images["p4.jpg"].split) == ("train", images["p5.jpg"].split)  # of one plant
    dataset.export(tmp_path / "out")
    assert not audit(tmp_path / "out").leakage
