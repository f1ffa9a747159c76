from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from support import BLIGHT, BOX, SIZE, WINDOWS, field_files, merged, write

from leafcurate import CurateError, Dataset
from leafcurate.augment.sheet import TILE_SIDE, colour_of, draw_objects
from leafcurate.schemas.records import Object


def test_the_box_is_drawn_where_it_is(tmp_path):
    Dataset(write(tmp_path / "folder", field_files([0]))).show(out=tmp_path / "sheet.png")
    pixels = np.asarray(Image.open(tmp_path / "sheet.png"))
    photo_top, photo_left = np.argwhere((pixels != 255).any(axis=2)).min(axis=0)
    rows, columns = np.nonzero((pixels == ImageColor.getrgb(colour_of(BLIGHT))).all(axis=2))
    bottom_edge = columns[rows == rows.max()] - photo_left
    drawn = np.array([bottom_edge.min(), bottom_edge.max(), rows.max() - photo_top]) * SIZE[0] / TILE_SIDE
    assert drawn == pytest.approx([BOX[0], BOX[2], BOX[3]], abs=1.5)


def test_a_rare_class_is_shown_and_a_condition_reaches_excluded_images(tmp_path):
    dataset = merged(tmp_path, field_files(range(12)) | field_files([12], ("tomato/healthy",)))
    [rare] = [image.id for image in dataset.images("label = 'tomato/healthy'")]
    sheets = [dataset.show(limit=2, seed=seed).ids for seed in range(4)]
    assert [ids[0] for ids in sheets] == [rare] * 4
    assert (len({ids[1] for ids in sheets}) > 1, dataset.show(limit=2).ids) == (True, sheets[0])
    dataset.exclude("label = 'tomato/healthy'")
    assert rare not in dataset.show().ids
    excluded = dataset.show("status = 'excluded'", out=tmp_path / "sheet.html")
    assert (excluded.ids, excluded._repr_jpeg_()[:2]) == ([rare], b"\xff\xd8")
    assert "excluded, source" in (tmp_path / "sheet.html").read_text("utf-8")
    for mistake, message in [({"where": "width = 1"}, "no image"), ({"out": "a.gif"}, "jpg"), ({"limit": 0}, "from 1")]:
        with pytest.raises(CurateError, match=message):
            dataset.show(**mistake)


@pytest.mark.skipif(WINDOWS and not Path("C:/Windows/Fonts/msyh.ttc").exists(), reason="no Chinese font is installed")
def test_chinese_names_are_not_drawn_as_empty_boxes():
    pictures = [Image.new("RGB", SIZE) for _ in range(2)]
    for picture, label in zip(pictures, ("杏", "梨"), strict=True):
        draw_objects(picture, [Object(label, BOX)], 1)
    first, second = (np.asarray(picture).max(axis=2) < 128 for picture in pictures)
    assert (first != second).any()
