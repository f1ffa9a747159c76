"""Prints the images and boxes that FiftyOne's own importer finds in an export's val part."""

import sys

import fiftyone
from fiftyone import types

format_name, root = sys.argv[1:]
images = {"data_path": f"{root}/images/val"}
options = {
    "yolo": {"dataset_type": types.YOLOv5Dataset, "yaml_path": f"{root}/data.yaml", "split": "val"},
    "coco": {
        "dataset_type": types.COCODetectionDataset,
        "labels_path": f"{root}/annotations/instances_val.json",
        "label_types": "detections",
        **images,
    },
    "voc": {"dataset_type": types.VOCDetectionDataset, "labels_path": f"{root}/annotations/val", **images},
}
dataset = fiftyone.Dataset.from_dir(**options[format_name], label_field="truth")
print(len(dataset), dataset.count("truth.detections"))
