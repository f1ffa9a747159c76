import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BLIGHT, by_path, encoded, field_files, labelme, manifest, merged, picture, shape

from leafcurate import Dataset, audit
from leafcurate.curation.export.pieces import crops_of, tiles_of
from leafcurate.schemas.records import Object
from leafcurate.schemas.tiles import OVERLAP, tile_windows


def test_a_12_megapixel_photo_makes_48_full_tiles():
    windows = tile_windows((4000, 3000), 640)
    assert (len(windows), windows[0], windows[-1]) == (48, (0, 0, 640, 640), (3360, 2360, 4000, 3000))
    assert tile_windows((640, 100), 640) == [(0, 0, 640, 100)]


@settings(max_examples=60)
@given(st.integers(64, 150), st.integers(0, 299), st.integers(0, 199), st.integers(1, 300), st.integers(1, 200))
def test_no_tile_shows_an_object_without_its_box_and_no_object_is_lost(side, left, top, width, height):
    box = (left, top, min(left + width, 300), min(top + height, 200))
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    boxed = []
    for tile in tiles_of(pixels, [Object(BLIGHT, box, "late", difficult=True)], side):
        rows, columns = np.nonzero(tile.pixels[..., 0] == 255)
        shown = [(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)] if len(rows) else []
        assert [item.box for item in tile.objects] == shown
        boxed += tile.objects
    assert {(item.stage, item.difficult) for item in boxed} == {("late", True)}
    size = box[2] - box[0], box[3] - box[1]
    if max(size) <= side * OVERLAP:
        assert size in [(item.box[2] - item.box[0], item.box[3] - item.box[1]) for item in boxed]


def test_an_outline_is_cut_with_its_box_and_may_miss_a_tile_that_the_box_reaches():
    triangle = Object(BLIGHT, (0, 0, 150, 150), polygon=[[0, 0, 150, 0, 0, 150]])
    tiles = {tile.window: tile.objects for tile in tiles_of(np.zeros((180, 180, 3), np.uint8), [triangle], 100)}
    assert tiles[80, 80, 180, 180] == []
    [item] = tiles[80, 0, 180, 100]
    assert (item.box, set(zip(item.polygon[0][::2], item.polygon[0][1::2], strict=True))) == (
        (0, 0, 70, 70),
        {(0, 0), (70, 0), (0, 70)},
    )


@pytest.mark.parametrize(
    ("box", "window"), [((10.5, 20, 50.2, 60), (10, 20, 51, 60)), ((97, 0, 100, 2), (90, 0, 100, 10))]
)
def test_a_crop_holds_its_whole_box_and_is_large_enough_to_train_on(box, window):
    [crop] = crops_of(np.zeros((80, 100, 3), np.uint8), [Object(BLIGHT, box)])
    assert (crop.window, crop.pixels.shape[:2]) == (window, (window[3] - window[1], window[2] - window[0]))


def test_tiles_stay_in_their_photos_split_and_merge_back_as_its_group(tmp_path):
    dataset = merged(tmp_path, field_files(range(10), size=(240, 160)))
    dataset.split()
    dataset.augment("tomato")
    dataset.export(out := tmp_path / "out", tile=128)
    split_of, rows = {image.id: image.split for image in dataset.images()}, manifest(out)["images"]
    tiles = {row["id"]: row for row in rows if not row.get("parents")}
    assert len(tiles) == 60
    assert all(row["split"] == split_of[row["cut_from"]] for row in rows)
    assert {tiles[parent]["split"] for row in rows for parent in row.get("parents", [])} == {"train"}
    assert not audit(out).leakage
    (back := Dataset(tmp_path / "back")).merge(out)
    kept = [image for image in back.images() if image.status == "kept"]
    assert (len(kept), len({image.group for image in kept})) == (60, 10)
    before = {path: (image.split, image.objects) for path, image in by_path(dataset).items()}
    dataset.merge(out)
    dataset.split()
    after = by_path(dataset)
    assert {path: (after[path].split, after[path].objects) for path in before} == before
    assert all(after[row["path"]].split == row["split"] for row in tiles.values())


def test_blank_tiles_that_are_one_file_do_not_stand_in_two_splits(tmp_path):
    files = {}
    for seed in range(4):
        photo = picture(seed, (400, 128))
        photo.paste("white", (200, 0, 400, 128))
        files |= {f"{seed}.png": encoded(photo, "PNG"), f"{seed}.json": labelme(shape(), size=photo.size)}
    dataset = merged(tmp_path, files)
    dataset.split("1:1")
    assert (
        "3 tiles or crops left out, as they have the very pixels of another"
        in dataset.export(tmp_path / "out", tile=128).notes
    )
    assert not audit(tmp_path / "out").leakage
