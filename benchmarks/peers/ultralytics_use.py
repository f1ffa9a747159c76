"""Stock YOLOv8s on two threads: draws its detections on a folder's photos, or scores a test part and plots."""

import sys

import torch
from ultralytics import YOLO

job, data, imgsz, out = sys.argv[1:]
model, settings = YOLO("yolov8s.yaml"), {"imgsz": int(imgsz), "device": "cpu", "project": out, "verbose": False}
for event in ("on_predict_start", "on_val_start"):
    model.add_callback(event, lambda _: torch.set_num_threads(2))
if job == "predict":
    print(sum(1 for _ in model.predict(data, save=True, save_txt=True, stream=True, **settings)))
else:
    model.val(data=data, split="test", **settings)
