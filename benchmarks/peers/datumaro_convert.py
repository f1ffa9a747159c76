import sys

import datumaro

dataset = datumaro.Dataset.import_from(sys.argv[1], "roboflow_yolo")
for name in ("yolo", "coco_instances"):
    dataset.export(f"{sys.argv[2]}/{name}", name, save_media=True)
