"""Images a second in training YOLOv8s, ours beside stock Ultralytics', and each detector's latency.

Usage: python benchmarks/training_speed.py
"""

import json
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
from timing import curate, lend_ultralytics_a_font, peer

from leafcurate import Dataset
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors.compression.onnx_export import export_onnx
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation.comparison import latency
from leafcurate.detectors.inference.onnx_network import OnnxNetwork
from leafcurate.detectors.inference.torch_network import TorchNetwork
from leafcurate.detectors.models.build import build
from leafcurate.parallel.process import claim_process

SIDE = 320
MODELS = ("yolov8s", "bsmamba", "aslvn")


def training(dataset: Dataset, scratch: Path) -> None:
    lend_ultralytics_a_font()
    images = dataset.export(scratch / "yolo", mix="lab=1").table["train"]["images"]
    stock = float(peer("ultralytics_train", scratch / "yolo/data.yaml", SIDE, scratch / "stock", python=sys.executable))
    options = ["--model", "yolov8s", "--epochs", 1, "--imgsz", SIDE, "--no-pretrained", "--mix", "lab=1"]
    curate("train", dataset.path, "--out", scratch / "run", *options)
    ours = json.loads((scratch / "run/metrics.json").read_text())["seconds"]
    print(f"images a second at {SIDE} px: ours {images / ours:.1f}, stock {images / stock:.1f} ({stock / ours:.2f}x)")


def latencies(dataset: Dataset, scratch: Path) -> None:
    with open_training_data(dataset.path, None, None) as data:
        models = {name: build(ModelConfig(model=name, classes=data.classes, imgsz=SIDE)) for name in MODELS}
        for name, model in models.items():
            export_onnx(model.eval(), scratch / f"{name}.onnx")
        runtimes = (
            [OnnxNetwork(scratch / f"{name}.onnx") for name in MODELS],
            [*map(TorchNetwork.fastest, models.values())],
        )
        for networks, side in product(runtimes, (SIDE, 640)):
            for network in networks:
                network.config.imgsz = side
            ms = [latency(network, data.splits["val"][0]) for network in networks]
            print(
                f"{networks[0].runtime}, {side} px:",
                *(f"{n} {t:.0f} ms ({t / ms[0]:.2f}x)" for n, t in zip(MODELS, ms, strict=True)),
            )


if __name__ == "__main__":
    claim_process()  # as the command line does
    with TemporaryDirectory() as folder:
        leaves = Dataset(Path(folder, "leaves"))
        leaves.merge(inputs.CORPUS / "field-labelme")
        leaves.split("5:1:4")
        training(leaves, Path(folder))
        latencies(leaves, Path(folder))
