import re

import pytest
from support import BLIGHT, boxes_of, by_path, field_files, hashes, manifest, merged, write

from leafcurate import CurateError

# Each format's annotation file of p0.jpg, and an edit of its box.
EDITS = {
    "yolo": ("labels/train/p0-*.txt", "0.4000000", "0.2000000"),
    "coco": ("annotations/instances_train.json", "[10.0,20.0,40.0", "[20.0,20.0,20.0"),
    "voc": ("annotations/train/p0-*.xml", "<xmin>10", "<xmin>20"),
    "labelme": ("images/train/p0-*.json", "10.0", "20.0"),
}


def edit(out, format):
    pattern, old, new = EDITS[format]
    [file] = out.glob(pattern)
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new))
    return file.relative_to(out).as_posix()


def without_checksums(out):
    """As version 0.2.0 wrote it."""
    write(
        out, {"leafcurate-export.json": {k: v for k, v in manifest(out).items() if k not in ("checksums", "folders")}}
    )


@pytest.fixture
def dataset(tmp_path):
    return merged(tmp_path, field_files(range(2)))


@pytest.mark.parametrize("old", [False, True], ids=["checksums", "no checksums"])
@pytest.mark.parametrize("format", EDITS)
def test_edits_are_named_and_kept_until_they_are_merged(tmp_path, dataset, format, old):
    for _ in range(2):
        dataset.export(out := tmp_path / "out", format)
        if old:
            without_checksums(out)
    file, before = edit(out, format), hashes(out)
    with pytest.raises(
        CurateError,
        match=f"(?s)\n  {file} \\(changed\\)\nTo keep.*curate merge {re.escape(str(out))} --into.*--overwrite",
    ):
        dataset.export(out, format)
    assert hashes(out) == before
    dataset.merge(out)
    dataset.export(out, format)
    [row] = [row for row in manifest(out)["images"] if "p0-" in row["path"]]
    assert row["objects"][0]["box"][0] == pytest.approx(20)


def test_an_edit_after_the_merge_is_refused_too_and_overwrite_discards_it(tmp_path, dataset):
    dataset.export(out := tmp_path / "out")
    pristine = hashes(out / "labels")
    dataset.merge(out)
    edit(out, "yolo")
    with pytest.raises(CurateError, match="has been edited"):
        dataset.export(out)
    dataset.export(out, overwrite=True)
    assert hashes(out / "labels") == pristine
    assert boxes_of(by_path(dataset)["p0.jpg"]) == [(10, 20, 50, 60)]


def test_a_deleted_label_file_is_an_edit_but_a_cleared_folder_is_not(tmp_path, dataset):
    dataset.export(out := tmp_path / "out")
    first, second = sorted((out / "labels/train").iterdir())
    first.unlink()
    with pytest.raises(CurateError, match=rf"{first.name} \(deleted\)"):
        dataset.export(out)
    second.unlink()
    dataset.export(out)
    assert first.exists()


def test_a_trainers_caches_are_no_edits_and_do_not_outlast_their_labels(tmp_path, dataset):
    dataset.export(out := tmp_path / "out")
    before = hashes(out)
    decoded = next((out / "images/train").iterdir()).with_suffix(".npy").relative_to(out).as_posix()
    write(out, {"labels/train.cache": b"x", decoded: b"x", "runs/best.pt": b"x"})
    dataset.export(out)
    assert hashes(out).keys() - before.keys() == {"runs/best.pt"}


def test_a_photo_moved_to_another_class_folder_is_an_edit_that_merges(tmp_path):
    dataset = merged(tmp_path, field_files(range(2), [BLIGHT, "tomato/early_blight"]))
    dataset.export(out := tmp_path / "out", "folders")
    [photo] = (out / "train/tomato___late_blight").iterdir()
    photo.rename(out / "train/tomato___early_blight" / photo.name)
    with pytest.raises(CurateError, match=r"\(moved to train/tomato___early_blight\)"):
        dataset.export(out, "folders")
    dataset.merge(out)
    dataset.export(out, "folders")
    assert [(folder.name, len(hashes(folder))) for folder in (out / "train").iterdir()] == [
        ("tomato___early_blight", 2)
    ]


@pytest.mark.parametrize("options", [{"format": "crops"}, {"tile": 64}], ids=["crop", "tile"])
def test_an_edited_piece_does_not_take_the_place_of_its_photo(tmp_path, options):
    dataset = merged(tmp_path, field_files(range(2), [BLIGHT, "tomato/early_blight"], size=(160, 120)))
    dataset.export(out := tmp_path / "out", **options)
    for crop in out.glob("train/tomato___late_blight/*"):
        crop.rename(out / "train/tomato___early_blight" / crop.name)
    for labels in out.glob("labels/train/p0-*-x0y0.txt"):
        labels.write_text("1 0.5 0.5 0.2 0.2")
    dataset.merge(out)
    dataset.dedupe()
    photo = by_path(dataset)["p0.jpg"]
    assert (photo.status, photo.objects[0].label, boxes_of(photo)) == ("kept", BLIGHT, [(10, 20, 50, 60)])
