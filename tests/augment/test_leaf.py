import cv2
import numpy as np
import pytest

from leafcurate.augment.leaf import SURE, find_leaf
from leafcurate.files.images import Photo
from leafcurate.pipeline.demo.drawing import BROWN_PATCHES, HEALTHY, draw_scene
from leafcurate.schemas.boxes import iou, scaled

GROUNDS = {
    "cream": (240, 228, 196),
    "blue-green": (70, 150, 155),
    "blue": (40, 80, 180),
    "red": (170, 40, 45),
    "cardboard": (175, 140, 100),
}


def test_drawn_leaves():
    for seed in range(20):
        pixels, [box] = draw_scene(np.random.default_rng(seed), [BROWN_PATCHES], (240, 180), field=False)
        leaf = find_leaf(pixels)
        assert leaf.confidence >= SURE
        assert iou(scaled(leaf.box, 240, 180), box) > 0.9


@pytest.mark.parametrize(
    ("ground", "beside", "right_edge"),
    [
        ((135, 120, 165), (12, 11, 14), 140),  # a black shadow on a purple backdrop
        ((128, 128, 128), (124, 129, 120), 140),  # the leaf's own glow
        ((128, 128, 128), (48, 40, 34), 190),  # nearly black dead tissue
        ((135, 120, 165), (8, 20, 4), 140),  # a shadow that the sun makes green through the leaf
        *((ground, tuple(0.4 * level for level in ground), 140) for ground in GROUNDS.values()),  # their shadows
        (GROUNDS["cream"], (95, 60, 30), 190),  # dead tissue
        (GROUNDS["blue-green"], (95, 60, 30), 190),
    ],
)
def test_what_lies_beside_the_green(ground, beside, right_edge):
    pixels = np.full((200, 240, 3), ground, np.uint8)
    cv2.ellipse(pixels, (140, 100), (50, 35), 0, 0, 360, beside, cv2.FILLED)
    cv2.ellipse(pixels, (90, 100), (50, 70), 0, 0, 360, (70, 110, 60), cv2.FILLED)
    leaf = find_leaf(pixels)
    assert leaf.confidence >= SURE
    assert scaled(leaf.box, 240, 200) == pytest.approx([40, 30, right_edge, 170], abs=3)


def test_a_leaf_is_whole_across_a_colourless_stretch_of_stalk():
    pixels = np.full((200, 240, 3), 128, np.uint8)
    cv2.ellipse(pixels, (90, 100), (50, 70), 0, 0, 360, (70, 110, 60), cv2.FILLED)
    pixels[96:104, 145:200] = 130, 150, 70
    assert scaled(find_leaf(pixels).box, 240, 200) == pytest.approx([40, 30, 200, 170], abs=3)


def test_a_lesion_on_a_leaf_that_fills_the_photo_is_no_leaf():
    pixels = np.full((200, 240, 3), (70, 110, 60), np.uint8)
    cv2.circle(pixels, (120, 100), 50, (190, 180, 60), cv2.FILLED)
    assert find_leaf(pixels).confidence < SURE


def test_no_guess_at_two_leaves_or_none():
    two = draw_scene(np.random.default_rng(0), [HEALTHY, HEALTHY], (256, 128), field=False)[0]
    none = draw_scene(np.random.default_rng(0), [], (256, 128), field=True)[0]
    for pixels in (two, none, np.zeros((50, 50, 3), np.uint8), np.zeros((1, 1, 3), np.uint8)):
        leaf = find_leaf(pixels)
        assert leaf is None or leaf.confidence < SURE


def test_against_plantvillages_segmented_photos(corpus):
    overlaps = []
    for colour in sorted((corpus / "plantvillage-apple/raw/color").glob("*/*")):
        segmented = colour.parents[2] / "segmented" / colour.parent.name / f"{colour.stem}_final_masked.jpg"
        rows, columns = np.nonzero(Photo.open(segmented).decode().max(axis=2) > 25)
        leaf = find_leaf(Photo.open(colour).decode())
        truth = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        overlaps.append(iou(scaled(leaf.box, 256, 256), truth) if leaf.confidence >= SURE else 0)
    assert len(overlaps) == 400
    assert np.mean(overlaps) >= 0.95
    assert np.mean(np.array(overlaps) >= 0.75) >= 0.98
