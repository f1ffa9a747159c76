"""Labels that did not come through are never hidden."""

import pytest
from converters.reading import PHOTO, Reading
from support import BLIGHT, YOLO_ROW, coco, jpeg, voc, write

from leafcurate import CurateError, Dataset

FAILED_EXPORT = {"obj.names": BLIGHT, "p0.jpg": PHOTO, "p0.txt": "", "p1.jpg": PHOTO, "p1.txt": ""}


def test_a_source_with_no_box_anywhere_is_held_back(tmp_path):
    reading = Reading(tmp_path, FAILED_EXPORT)
    assert (set(reading.photos.values()), reading.kinds) == ({"held back"}, ["held_back"])


@pytest.mark.parametrize(
    ("more", "options"),
    [({"p2.jpg": PHOTO, "p2.txt": YOLO_ROW}, {}), ({}, {"as_is": True}), ({}, {"name": "negatives"})],
)
def test_true_negatives_are_confirmed_empty(tmp_path, more, options):
    reading = Reading(tmp_path, FAILED_EXPORT | more, **options)
    assert (reading.photos["p0.jpg"], reading.kinds) == ([], [])


def test_a_test_set_published_without_its_boxes_is_held_back(tmp_path):
    listed = [{"id": number, "file_name": f"{number}.jpg"} for number in range(10)]
    files = {f"test/{number}.jpg": PHOTO for number in range(10)} | {"test.json": coco(images=listed)}
    reading = Reading(tmp_path, files | {"train/a.jpg": PHOTO, "train.json": coco({})})
    assert (reading.photos["test/0.jpg"], len(reading.photos["train/a.jpg"])) == ("held back", 1)


@pytest.mark.parametrize("name", ["train.csv", "test.txt", "labels.mat", "train.tfrecord"])
def test_an_unread_file_is_no_paperwork(tmp_path, name):
    with pytest.raises(CurateError, match=f"{name}: not annotations in a format that is read"):
        Reading(tmp_path, {"a.jpg": PHOTO, name: "which,what\nfirst,scab"})


def test_class_folders_say_when_an_unread_file_names_their_photos(tmp_path):
    files = {"scab/leaf.jpg": PHOTO, "counts.json": {"scab": 1}, "README.txt": "leaf.jpg", "train.txt": "scab/leaf.jpg"}
    assert Reading(tmp_path, files).kinds == ["unread_file"]
    reading = Reading(tmp_path, files | {"mine.json": {"leaf.jpg": [1, 2, 3, 4]}})
    assert [finding.path for finding in reading.findings if finding.kind == "unread_labels"] == ["mine.json"]


@pytest.mark.parametrize(
    ("photos", "beside", "named"),
    [
        ("JPEGImages", "Annotations/a.xml", "../Annotations"),
        ("images/train", "labels/train/a.txt", "../../labels"),
        ("train_images", "train.csv", "../train.csv"),
    ],
)
def test_labels_beside_the_source_are_the_summarys_first_note(tmp_path, photos, beside, named):
    root = write(tmp_path / "set", {f"{photos}/a.jpg": jpeg(), beside: voc()})
    first = Dataset(tmp_path / "dataset").merge(root / photos).notes[0]
    assert named in first
    assert "merge the folder that holds both" in first
