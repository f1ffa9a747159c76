"""Stock YOLOv8s, on two threads if on a CPU. Prints the seconds from its first step to the last of each epoch."""

import sys
import time

import torch
from ultralytics import YOLO


def main(data: str, imgsz: str, out: str, device: str = "cpu", epochs: str = "1") -> None:
    model, starts, ends = YOLO("yolov8s.yaml"), [], []

    def epoch_ended(_: object) -> None:
        ends.append(time.perf_counter() - starts[0])
        if len(ends) == int(epochs):
            print("\n", *ends)
            sys.exit()

    if device == "cpu":
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(2))
    model.add_callback("on_train_epoch_start", lambda _: starts.append(time.perf_counter()))
    model.add_callback("on_train_epoch_end", epoch_ended)
    model.train(
        data=data, imgsz=int(imgsz), epochs=int(epochs), batch=16, device=device, project=out, plots=False,
        pretrained=False, close_mosaic=0,
    )  # fmt: skip


if __name__ == "__main__":
    main(*sys.argv[1:])
