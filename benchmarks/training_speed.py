"""Images a second in training YOLOv8s, ours beside stock Ultralytics', and each detector's latency.

Usage: python benchmarks/training_speed.py
"""

import json
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
from against_peers import peer
from commands import curate

from leafcurate import Dataset
from leafcurate.curation.training_data import open_training_data
from leafcurate.detectors import CACHE
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation import latency
from leafcurate.detectors.models.build import build
from leafcurate.detectors.torch_network import TorchNetwork

SIDE = 320


def training(dataset: Dataset, scratch: Path) -> None:
    import matplotlib

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copyfile(font, CACHE / "Ultralytics" / "Arial.ttf")  # or the peer downloads one
    images = dataset.export(scratch / "yolo").table["train"]["images"]
    stock = float(peer(sys.executable, "ultralytics_train", scratch / "yolo/data.yaml", SIDE, scratch / "stock"))
    curate(
        "train",
        dataset.path,
        "--model",
        "yolov8s",
        "--out",
        scratch / "run",
        "--epochs",
        1,
        "--imgsz",
        SIDE,
        "--no-pretrained",
    )
    ours = json.loads((scratch / "run/metrics.json").read_text())["seconds"]
    print(
        f"{images} images at {SIDE} px: ours {images / ours:.1f} a second, stock {images / stock:.1f} ({stock / ours:.2f}x)"
    )


def latencies(dataset: Dataset) -> None:
    with open_training_data(dataset.path, None, None) as data:
        for side in (SIDE, 640):
            configs = [
                ModelConfig(model=name, classes=data.classes, imgsz=side) for name in ("yolov8s", "bsmamba", "aslvn")
            ]
            networks = [TorchNetwork.fastest(build(config)) for config in configs]
            rounds = [[latency(network, data.parts["val"][0]) for network in networks] for _ in range(2)]
            medians = list(map(statistics.median, zip(*rounds, strict=True)))
            print(
                f"{side} px:",
                *(f"{c.model} {ms:.0f} ms ({ms / medians[0]:.2f}x)" for c, ms in zip(configs, medians, strict=True)),
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        (leaves := Dataset(Path(folder, "leaves"))).merge(inputs.CORPUS / "field-labelme")
        leaves.split("5:1:4")
        training(leaves, Path(folder))
        latencies(leaves)
