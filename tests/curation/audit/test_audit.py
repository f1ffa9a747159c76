import json
import random
import re
import shutil
from collections import defaultdict

import pytest
from PIL import Image, ImageFilter, ImageOps
from support import YOLO_ROW, curate, encoded, field_files, hashes, manifest, picture, write

from leafcurate import audit

SIZE = (320, 240)


def yolo(root, images, rows=None):
    files = {"data.yaml": "names: [tomato/healthy, tomato/late_blight]"}
    for name, image in images.items():
        files[f"images/{name}.jpg"] = image if isinstance(image, bytes) else encoded(image, quality=90)
        files[f"labels/{name}.txt"] = (rows or {}).get(name, YOLO_ROW)
    return write(root, files)


def found(result, kind):
    return {tuple(finding.paths): finding.message for finding in result.findings if finding.kind == kind}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda image: image, "identical files"),
        (ImageOps.mirror, "mirrored"),
        (lambda image: image.rotate(-90, expand=True), "turned (90|270)° clockwise"),
        (lambda image: image.rotate(-20), "turned 20° clockwise"),
        (lambda image: image.resize((200, 150)), "resized"),
        (lambda image: image.crop((30, 20, 286, 212)), "cropped to 6[345]%"),
    ],
)
def test_a_leak_is_reported_with_its_transform(tmp_path, change, words):
    images = {"train/a": picture(0, SIZE), "train/b": picture(1, SIZE), "test/c": change(picture(0, SIZE))}
    result = audit(yolo(tmp_path, images))
    [(paths, message)] = found(result, "leak").items()
    assert (result.leakage, paths) == (True, ("images/test/c.jpg", "images/train/a.jpg"))
    assert re.fullmatch(f"one photo is in test and train: {words}", message)


def test_every_other_kind_of_finding_and_no_write(tmp_path):
    images = {
        "train/a": picture(0, SIZE),
        "train/copy": picture(0, SIZE).resize((200, 150)),
        "train/blurred": picture(1, SIZE).filter(ImageFilter.GaussianBlur(4)),
        "train/inverted": ImageOps.invert(picture(2, SIZE)),
        "val/blank": Image.new("RGB", SIZE, "grey"),
        "val/tiny": picture(3, (60, 40)),
        "val/broken": b"x",
        "val/box": picture(4, SIZE),
    }
    source = yolo(tmp_path, images, {"train/copy": "1" + YOLO_ROW[1:], "val/box": "0 0.5 0.5 0 0"})
    before = hashes(source)
    done = curate("audit", source, "--json")
    assert (done.returncode, hashes(source)) == (0, before)
    pair = ["images/train/a.jpg", "images/train/copy.jpg"]
    assert [(finding["kind"], finding["paths"]) for finding in json.loads(done.stdout)["findings"]] == [
        ("blank", ["images/val/blank.jpg"]),
        ("blurred", ["images/train/blurred.jpg"]),
        ("dropped_box", ["labels/val/box.txt"]),
        ("duplicate", pair),
        ("inverted", ["images/train/inverted.jpg"]),
        ("label_conflict", pair),
        ("missing_class", []),
        ("tiny", ["images/val/tiny.jpg"]),
        ("unreadable", ["images/val/broken.jpg"]),
    ]


def test_the_command_exits_1_on_leakage(synthetic_sources):
    done = curate("audit", synthetic_sources[1])
    assert (done.returncode, "4 leak\n" in done.stdout) == (1, True)


def test_our_dataset_and_export_are_clean_until_a_parent_moves(tmp_path, leaves):
    leaves.augment("apricot")
    leaves.export(out := tmp_path / "out", "labelme")
    before = hashes(leaves.path)
    assert [(result.verdict, result.test_photos) for result in (audit(leaves), audit(out))] == [("no leakage", 10)] * 2
    assert hashes(leaves.path) == before
    content = manifest(out)
    held_out = next(row["id"] for row in content["images"] if row["split"] == "test")
    next(row for row in content["images"] if row.get("parents"))["parents"].append(held_out)
    write(out, {"leafcurate-export.json": content})
    assert list(found(audit(out), "leak").values()) == ["an augmented copy and its parents are in test and train"]


def test_one_tree_on_both_sides_is_leakage(tmp_path, leaves):
    leaves.export(out := tmp_path / "out")
    content = manifest(out)
    for row in (content["images"][0], content["images"][-1]):
        row["keys"] = [{"name": "tree", "value": "7"}]
    write(out, {"leafcurate-export.json": content})
    result = audit(out)
    assert (result.leakage, len(found(result, "same_subject"))) == (True, 1)


def test_the_share_of_test_photos_that_leak(tmp_path):
    images = {f"train/{seed}": picture(seed, SIZE) for seed in range(3)}
    images |= {f"test/{seed}": picture(seed, SIZE).transpose(0) for seed in range(2, 6)}
    result = audit(yolo(tmp_path, images | {"val/0": picture(0, SIZE)}))
    assert (result.test_photos, result.leaked_test_photos, result.leaked_test_share) == (4, 1, 0.25)


def test_a_test_photo_inside_a_training_mosaic_leaks(tmp_path):
    mosaic = Image.new("RGB", (640, 480))
    for seed in range(4):
        mosaic.paste(picture(seed, SIZE), (seed % 2 * 320, seed // 2 * 240))
    images = {
        "train/mosaic": mosaic,
        "train/a": picture(0, SIZE),
        "test/b": picture(3, SIZE),
        "test/c": picture(9, SIZE),
    }
    result = audit(yolo(tmp_path, images))
    assert found(result, "leak") == {
        ("images/test/b.jpg", "images/train/mosaic.jpg"): "a photo in test is part of a mosaic in train"
    }
    assert result.leaked_test_share == 0.5


@pytest.mark.parametrize("change", ["copied", "added", "replaced"])
def test_an_exports_own_comparisons_do_not_hide_what_was_changed_since(tmp_path, leaves, change):
    leaves.export(out := tmp_path / "out")
    train, test = (min((out / "images" / split).iterdir()) for split in ("train", "test"))
    target = {"copied": test.with_name(train.name), "added": test.with_name("new.jpg"), "replaced": test}[change]
    target.write_bytes(train.read_bytes() if change == "copied" else encoded(Image.open(train).transpose(0)))
    assert list(found(audit(out), "leak")) == [(f"images/test/{target.name}", f"images/train/{train.name}")]


def test_data_with_no_split_has_no_leak(tmp_path):
    result = audit(write(tmp_path, field_files(range(2))))
    assert (result.leakage, result.parts, result.files) == (False, {}, 2)


def test_all_158_leaks_of_a_published_set_under_other_names(tmp_path, corpus):
    source, name_of, parts, rng = corpus / "roboflow-leaky", {}, defaultdict(set), random.Random(0)
    write(tmp_path, {"data.yaml": (source / "data.yaml").read_bytes()})
    for image in sorted(source.glob("*/images/*")):
        part, path = image.parts[-3], f"{image.parts[-3]}/images/{rng.getrandbits(64):x}.jpg"
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(image, tmp_path / path)
        name_of[path] = image.name.partition(".rf.")[0]
        parts[name_of[path]].add(part)
    leaked = {name for name in parts if len(parts[name]) > 1}
    reported = [name for paths in found(audit(tmp_path), "leak") for name in {name_of[path] for path in paths}]
    assert len(leaked) == 158
    assert sorted(name for name in reported if name in leaked) == sorted(leaked)
