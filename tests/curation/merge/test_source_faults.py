import pytest
from support import BLIGHT, by_path, jpeg, merged, write

from leafcurate import CurateError, Dataset

# Centre, width and height. The third is so small that most mistakes leave it inside its photo.
BOXES = [(0.25, 0.25, 0.5, 0.5), (0.75, 0.75, 0.5, 0.5), (0.3, 0.3, 0.1, 0.1)]


def sound(x, y, width, height):
    return x, y, width, height


def far_corner(x, y, width, height):
    return x + width / 2, y + height / 2, width, height


def near_corner(x, y, width, height):
    return x - width / 2, y - height / 2, width, height


def yolo(folder, seeds, mistake):
    files = {"classes.txt": BLIGHT}
    for seed in seeds:
        files[f"{folder}/images/{seed}.jpg"] = jpeg(seed)
        files[f"{folder}/labels/{seed}.txt"] = "0 {} {} {} {}".format(*mistake(*BOXES[seed % 3]))
    return files


@pytest.mark.parametrize(("mistake", "cause"), [(far_corner, "off by half"), (near_corner, "top left corner")])
def test_a_source_of_misplaced_boxes_is_held_back_whole_and_displaces_nothing(tmp_path, mistake, cause):
    dataset = merged(tmp_path, yolo("a", [0], sound), name="sound")
    right = dataset.images()[0].objects
    summary = dataset.merge(write(tmp_path / "shifted", yolo("a", range(12), mistake)))
    assert "4 of 12 boxes" in summary.notes[0] and cause in summary.notes[0]
    assert [image.objects for image in dataset.images() if image.annotation != "held_back"] == [right]
    dataset.merge(tmp_path / "shifted", as_is=True)
    assert {image.annotation for image in dataset.images()} == {"boxed"}
    with pytest.raises(CurateError, match="--strict"):
        Dataset(tmp_path / "strict").merge(tmp_path / "shifted", strict=True)


def test_one_faulty_folder_is_held_back_alone_and_a_few_slips_are_clipped(tmp_path):
    files = yolo("a", range(12), far_corner) | yolo("b", range(12, 21), far_corner) | yolo("c", range(21, 40), sound)
    states = {(path[0], image.annotation) for path, image in by_path(merged(tmp_path, files)).items()}
    assert states == {("a", "held_back"), ("b", "boxed"), ("c", "boxed")}
