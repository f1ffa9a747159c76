"""One epoch of stock YOLOv8s on two threads. Prints the seconds of its training steps."""

import sys
import time

import torch
from ultralytics import YOLO

data, imgsz, out = sys.argv[1:]
model, times = YOLO("yolov8s.yaml"), []
model.add_callback("on_train_start", lambda _: torch.set_num_threads(2))
model.add_callback("on_train_epoch_start", lambda _: times.append(time.perf_counter()))
model.add_callback("on_train_epoch_end", lambda _: (print(time.perf_counter() - times[0]), sys.exit()))
model.train(data=data, imgsz=int(imgsz), epochs=1, batch=16, device="cpu", project=out, plots=False, pretrained=False)
