from collections import Counter

import pytest
import yaml
from PIL import Image
from support import boxes_of, by_path, encoded, field_files, hashes, labelme, manifest, merged, picture, shape, write

from leafcurate import CurateError, Dataset, audit
from leafcurate.curation.store import Store


@pytest.mark.parametrize(("recipe", "copies"), [("tomato", 138), ("apricot", 14)])
def test_only_train_is_augmented_and_only_from_train(tmp_path, leaves, recipe, copies):
    leaves.augment(recipe)
    leaves.export(tmp_path / "out")
    rows = manifest(tmp_path / "out")["images"]
    train = {image.id for image in leaves.images() if image.split == "train" and image.status == "kept"}
    augmented = [row for row in rows if row.get("parents")]
    assert (len(train), len(augmented)) == (69, copies)
    assert all(row["split"] == "train" and row["steps"] and set(row["parents"]) <= train for row in augmented)
    assert len(set(hashes(tmp_path / "out/images").values())) == len(rows)


@pytest.mark.parametrize("recipe", ["tomato", "apricot"])
def test_augment_foretells_the_exports_class_counts(tmp_path, leaves, recipe):
    table = leaves.augment(recipe, balance=True).table
    leaves.export(tmp_path / "out")
    train = [row for row in manifest(tmp_path / "out")["images"] if row["split"] == "train"]
    counts = Counter(f"{item['label']} {item['stage'] or ''}".strip() for row in train for item in row["objects"])
    assert {name: row["after"] for name, row in table.items()} == {
        **counts,
        "(all boxes)": counts.total(),
        "(images)": len(train),
    }


@pytest.mark.parametrize(
    ("step", "message"), [("Normalize", "8-bit"), ("CenterCrop: {height: 900, width: 900}", "fails on a")]
)
def test_a_recipe_that_fails_on_these_images_is_not_saved(tmp_path, leaves, step, message):
    with pytest.raises(CurateError, match=message):
        leaves.augment(write(tmp_path, {"r.yaml": f"steps:\n- {step}"}) / "r.yaml")
    assert leaves.log()[0].settings.recipe is None


def test_a_copy_that_no_step_changes_is_not_exported(tmp_path, leaves):
    leaves.augment(write(tmp_path, {"r.yaml": "growth: 2\nsteps: [lab_to_field]"}) / "r.yaml")
    leaves.export(tmp_path / "out")
    copies = [row for row in manifest(tmp_path / "out")["images"] if row.get("parents")]
    assert 25 < len(copies) < 40
    assert all(row["steps"] == ["lab_to_field"] for row in copies)


def test_the_export_does_not_depend_on_the_workers(tmp_path, leaves, monkeypatch):
    monkeypatch.setattr("leafcurate.parallel.pool._WORTH_A_POOL_SECONDS", 0)
    leaves.augment(
        write(tmp_path, {"r.yaml": "growth: 2\nsteps: [rotate, mosaic, gaussian_noise, Perspective]"}) / "r.yaml"
    )
    for workers in (1, 3):
        Dataset(leaves.path, workers=workers).export(tmp_path / str(workers))
    assert hashes(tmp_path / "1") == hashes(tmp_path / "3")


def test_merging_an_augmented_export_excludes_the_copies_and_restores_the_rest(tmp_path, leaves):
    leaves.augment("tomato")
    leaves.export(tmp_path / "out")
    row = (back := Dataset(tmp_path / "back")).merge(tmp_path / "out").table["out"]
    assert (row["kept"], row["excluded"], row["auto"], row["staged"]) == (99, 138, 45, 24)
    back.export(tmp_path / "again")
    sources = {origin["source"] for row in manifest(tmp_path / "again")["images"] for origin in row["origins"]}
    assert sources == {origin.source for image in leaves.images() for origin in image.origins}


def test_a_label_edited_in_an_export_wins_over_the_manifest(tmp_path):
    merged(tmp_path, field_files([0])).export(tmp_path / "out")
    next((tmp_path / "out/labels/train").iterdir()).write_text("0 0.5 0.5 0.2 0.25")
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    assert boxes_of(back.images()[0]) == [(40, 30, 60, 50)]


def test_data_yaml_is_portable(tmp_path, leaves):
    leaves.export(tmp_path / "out", stage_classes=True)
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text("utf-8"))
    assert {key: config[key] for key in config.keys() - {"names", "nc"}} == {
        "train": "train.txt",
        "val": "images/val",
        "test": "images/test",
    }
    assert all(
        line.startswith("./images/train/") for line in (tmp_path / "out/train.txt").read_text("utf-8").splitlines()
    )
    assert "apricot/powdery_mildew_late" in config["names"].values()


def test_exporting_again_leaves_nothing_stale_and_removes_nothing_foreign(tmp_path, leaves):
    leaves.augment("tomato")
    leaves.export(out := tmp_path / "out", "yolo")
    write(out, {"notes.txt": "mine", "images/train/mine.png": "mine"})
    (out / "images/val/to sort").mkdir()
    leaves.augment("none")
    leaves.export(out, "coco")
    leaves.export(tmp_path / "clean", "coco")
    assert hashes(out).keys() - hashes(tmp_path / "clean").keys() == {"notes.txt", "images/train/mine.png"}
    assert hashes(tmp_path / "clean").items() <= hashes(out).items()
    assert not (out / "labels").exists()
    assert (out / "images/val/to sort").is_dir()


def test_an_export_goes_neither_over_other_files_nor_into_a_dataset(tmp_path, leaves):
    with pytest.raises(CurateError, match="is not an export"):
        leaves.export(write(tmp_path / "thesis", {"data.yaml": "mine"}))
    with pytest.raises(CurateError, match="inside a dataset"):
        leaves.export(leaves.path / "out")


def test_a_tampered_manifest_removes_nothing_outside_the_export(tmp_path, leaves):
    write(
        tmp_path,
        {"precious": "x", "out/leafcurate-export.json": {"files": ["../precious", str(tmp_path / "precious")]}},
    )
    leaves.export(tmp_path / "out", overwrite=True)
    assert (tmp_path / "precious").exists()


def test_a_failed_export_leaves_the_earlier_one(tmp_path, leaves):
    leaves.export(out := tmp_path / "out")
    before = hashes(out)
    (leaves.path / next(image for image in leaves.images() if image.status == "kept").file).unlink()
    with pytest.raises(CurateError, match="missing from the dataset"):
        leaves.export(out, "coco")
    assert hashes(out) == before


def test_max_side_shrinks_photos_and_boxes(tmp_path):
    merged(tmp_path, field_files([0])).export(tmp_path / "out", "labelme", max_side=50)
    (tmp_path / "out/leafcurate-export.json").unlink()
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    [(path, image)] = by_path(back).items()
    assert (Image.open(tmp_path / "out" / path).size, boxes_of(image)) == ((50, 40), [(5, 10, 25, 30)])


@pytest.mark.parametrize("max_side", [None, 50])
def test_a_stored_image_that_was_cut_short_is_not_exported_and_can_be_restored(tmp_path, max_side):
    dataset = merged(tmp_path, field_files(range(2)))
    file = dataset.path / dataset.images()[0].file
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(CurateError, match=f"{file.name}: has changed since it was stored.*merge source again"):
        dataset.export(tmp_path / "out", max_side=max_side)
    assert not (tmp_path / "out").exists()
    file.unlink()
    dataset.merge(tmp_path / "source")
    assert dataset.export(tmp_path / "out").table["train"]["images"] == 2


def test_a_match_that_shows_only_in_the_shrunk_files_is_kept_out_of_train(tmp_path):
    size = (320, 240)
    files = {f"train/{name}": data for name, data in field_files(range(9), size=size).items()}
    files |= {f"test/{name}": data for name, data in field_files([20], size=size).items()}
    files |= {"train/copy.jpg": encoded(picture(20, size).transpose(0)), "train/copy.json": labelme(shape(), size=size)}
    dataset = merged(tmp_path, files)
    dataset.dedupe()
    store = Store(dataset.path)
    with store.locked():  # as if the dataset's own search had missed the pair
        contents = store.read()
        contents.matches = []
        store.commit(contents, "dedupe")
    dataset.split(keep_test=True)
    assert by_path(dataset)["train/copy.jpg"].split != "test"
    summary = dataset.export(tmp_path / "out", max_side=200)
    assert "1 photos are left out, such as source/train/copy.jpg" in " ".join(summary.notes)
    assert [summary.table["test"]["images"], len(hashes(tmp_path / "out/images"))] == [1, 10]
    (tmp_path / "out/leafcurate-export.json").unlink()
    assert not audit(tmp_path / "out").leakage


def test_the_list_file_gives_another_trainer_the_stated_mix(tmp_path, leaves):
    summary = leaves.export(out := tmp_path / "out", mix="lab=0.2")
    rows = {f"./{row['path']}": row for row in manifest(out)["images"] if row["split"] == "train"}
    listed = (out / yaml.safe_load((out / "data.yaml").read_text("utf-8"))["train"]).read_text().splitlines()
    assert set(listed) == set(rows)
    lab = sum(rows[line]["objects"][0]["provenance"] == "auto" for line in listed if rows[line]["objects"])
    assert lab / len(listed) == pytest.approx(0.2, abs=0.02)
    assert {row["setting"] for row in rows.values()} == {"lab", "field"}
    assert "80% field" in " ".join(summary.notes)
    assert "80% field" in (out / "DATASET_CARD.md").read_text("utf-8")
    leaves.export(out, mix="lab=1")
    assert not (out / "train.txt").exists()


def test_model_labelled_boxes_are_counted_on_the_card_and_come_back_as_such(tmp_path):
    dataset = merged(tmp_path, field_files(range(2)))
    store = Store(dataset.path)
    with store.locked():
        contents = store.read()
        item = contents.origins[0].objects[0]
        item.provenance, item.confidence = "model", 0.9
        store.commit(contents, "label")
    dataset.export(out := tmp_path / "out")
    assert "no score should count: 1 in train" in (out / "DATASET_CARD.md").read_text("utf-8")
    (back := Dataset(tmp_path / "back")).merge(out)
    assert sorted(image.objects[0].provenance for image in back.images()) == ["model", "source"]
