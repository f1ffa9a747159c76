"""Our exports, read by FiftyOne's importers and by labelme.

Usage: python benchmarks/importers.py    (needs a MongoDB at FIFTYONE_DATABASE_URI)
"""

import sys

import inputs
from timing import peer, scratch_folder

from leafcurate import Dataset

if __name__ == "__main__":
    with scratch_folder() as scratch:
        dataset = Dataset(scratch / "leaves")
        dataset.merge(inputs.CORPUS / "field-labelme", inputs.CORPUS / "taiwan-layout")
        dataset.split()
        for name in ("yolo", "coco", "voc", "labelme"):
            val = dataset.export(scratch / name, name).table["val"]
            reader = "labelme_open" if name == "labelme" else "fiftyone_import"
            read = peer(reader, name, scratch / name, python=sys.executable)
            assert read == f"{val['images']} {val['boxes']}", (name, read, val)
            print(f"{reader} reads all {val['images']} images and {val['boxes']} boxes of {name}")
