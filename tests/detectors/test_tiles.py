import cv2
import numpy as np
import pytest

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import InMemory, Outputs, detect


class SpotFinder:
    """A perfect detector of the white regions that are 4 px or more in its input."""

    def __init__(self, tile):
        self.config = ModelConfig(model="", classes=["x/spot"], imgsz=128, tile=tile)

    def __call__(self, images, sensors):
        boxes, scores = np.zeros((len(images), 400, 4), np.float32), np.zeros((len(images), 400, 1), np.float32)
        for row, image in enumerate(images):
            regions = cv2.connectedComponentsWithStats((image[..., 0] > 200).astype(np.uint8))[2][1:]
            for anchor, (x, y, width, height, area) in enumerate(regions):
                boxes[row, anchor], scores[row, anchor] = (x, y, x + width, y + height), 0.9 * (area >= 16)
        return Outputs(boxes, scores)


def found_in(boxes, size, tile):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] = 255
    [found] = detect(SpotFinder(tile), [InMemory(pixels, [])])
    return sorted(map(tuple, found.boxes.round().astype(int).tolist()))


def test_small_spots_are_each_found_once_wherever_the_seams_fall():
    spots = sorted((x, y, x + 9, y + 9) for x in range(0, 590, 23) for y in range(0, 390, 29))
    assert found_in(spots, (600, 400), 128) == spots
    assert found_in(spots, (600, 400), None) == []


@pytest.mark.parametrize("box", [(60, 40, 170, 90), (30, 30, 560, 70), (50, 50, 420, 330), (0, 0, 600, 400)])
def test_an_object_larger_than_the_overlap_is_joined_across_seams(box):
    assert found_in([box], (600, 400), 128) == [box]


def test_neighbours_across_a_seam_stay_apart():
    boxes = [(40, 20, 150, 50), (40, 54, 150, 90), (154, 20, 260, 90)]
    assert found_in(boxes, (600, 400), 128) == boxes
