import numpy as np

from leafcurate.augment.leaf import SURE, find_leaf
from leafcurate.files.images import Photo
from leafcurate.pipeline.demo.drawing import BROWN_PATCHES, HEALTHY, draw_scene
from leafcurate.schemas.boxes import iou, scaled


def test_drawn_leaves():
    for seed in range(20):
        pixels, [box] = draw_scene(np.random.default_rng(seed), [BROWN_PATCHES], (240, 180), field=False)
        leaf = find_leaf(pixels)
        assert leaf.confidence >= SURE
        assert iou(scaled(leaf.box, 240, 180), box) > 0.9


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
