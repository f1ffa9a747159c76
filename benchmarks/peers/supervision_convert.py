import sys

import supervision

source, out = sys.argv[1:]
dataset = supervision.DetectionDataset.from_labelme(source, source)
dataset.as_yolo(f"{out}/images", f"{out}/labels", f"{out}/data.yaml")
print(len(dataset), "images")
