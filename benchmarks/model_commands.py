"""Seconds for the commands that use a model, with the Python call in brackets, beside Ultralytics where it has one.

Usage: python benchmarks/model_commands.py
"""

import sys
from functools import partial

import inputs
from timing import curate, lend_ultralytics_a_font, peer, print_row, scratch_folder, seconds

from leafcurate import Dataset, compress, evaluate, monitor, predict, train
from leafcurate.detectors.compression.onnx_export import add_onnx_copy
from leafcurate.pipeline.demo.orchard import write_orchard

SIDE = 256


def main() -> None:
    small, large = inputs.kept(inputs.small), inputs.kept(inputs.large, 50)
    lend_ultralytics_a_font()
    with scratch_folder() as scratch:
        leaves, orchard = Dataset(scratch / "leaves"), Dataset(scratch / "orchard")
        leaves.merge(small)
        leaves.split("4:2:4")
        leaves.export(scratch / "yolo")
        write_orchard(scratch / "trees")
        orchard.merge(scratch / "trees", sensors=scratch / "trees" / "readings.csv")
        orchard.split()
        yolo, aslvn = scratch / "yolov8s", scratch / "aslvn"
        train(leaves, "yolov8s", yolo, epochs=1, imgsz=SIDE, pretrained=False)
        add_onnx_copy(yolo)  # as any run but a short trial has
        train(orchard, "aslvn", aslvn, epochs=3, imgsz=96, pretrained=False)
        jobs = {
            "predict, 50 photos": (["predict", yolo, small], partial(predict, yolo, small), ["predict", small]),
            "predict, 50 of 12 MP": (["predict", yolo, large], partial(predict, yolo, large), ["predict", large]),
            "eval, 20 photos": (["eval", yolo], partial(evaluate, yolo), ["val", scratch / "yolo" / "data.yaml"]),
            "monitor": (["monitor", aslvn, orchard.path], partial(monitor, aslvn, orchard), None),
            "compress --epochs 1": (["compress", aslvn, "--epochs", 1], partial(compress, aslvn, epochs=1), None),
        }
        for number, (name, (command, call, rival)) in enumerate(jobs.items()):
            whole = seconds(partial(curate, *command, "--out", scratch / f"cli{number}"))
            row = [name, f"{whole:.1f} ({seconds(partial(call, out=scratch / f'api{number}')):.1f})"]
            stock = rival and partial(peer, "ultralytics_use", *rival, SIDE, scratch / "stock", python=sys.executable)
            print_row([*row, seconds(stock) if stock else ""])


if __name__ == "__main__":
    main()
