"""Two copies of each training image of a YOLO folder, by the steps and strengths of our tomato recipe."""

import sys
from multiprocessing import Pool
from pathlib import Path

import albumentations as A
import cv2
import numpy as np

cv2.setNumThreads(1)
TOMATO = [
    A.Rotate(30, rotate_method="ellipse", fill=(114, 114, 114), p=0.6),
    A.ToGray(p=0.1),
    A.RandomBrightnessContrast(brightness_limit=0, contrast_limit=0.3, p=0.6),  # its contrast is our plain gain
    A.CoarseDropout((2, 6), (0.05, 0.15), (0.05, 0.15), p=0.4),
    A.GaussNoise((3 / 255, 10 / 255), p=0.4),
]
CHAIN = A.Compose(TOMATO, A.BboxParams("yolo", min_visibility=0.25, clip=True, filter_invalid_bboxes=True), seed=0)


def write_copies(photo: Path) -> int:
    labels = photo.parents[2] / "labels" / photo.parent.name / f"{photo.stem}.txt"
    boxes = np.roll(np.array(labels.read_text().split(), np.float32).reshape(-1, 5), -1, axis=1)
    pixels = cv2.imdecode(np.fromfile(photo, np.uint8), cv2.IMREAD_COLOR)  # faster than imread
    for copy in (1, 2):
        result, stem = CHAIN(image=pixels, bboxes=boxes), f"{photo.stem}-aug{copy}"
        cv2.imwrite(str(photo.with_stem(stem)), result["image"], [cv2.IMWRITE_JPEG_QUALITY, 95])
        rows = (f"{label:.0f} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for x, y, w, h, label in result["bboxes"].tolist())
        labels.with_stem(stem).write_text("".join(rows))
    return 2


if __name__ == "__main__":
    with Pool() as pool:
        print(sum(pool.map(write_copies, sorted(Path(sys.argv[1], "images", "train").iterdir()))), "copies")
