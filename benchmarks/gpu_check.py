"""Every check of training on a GPU, on small synthetic data. It needs the `train` extra, and no photos or weights.

    python benchmarks/gpu_check.py                      on the best device found
    python benchmarks/gpu_check.py --device cpu --toy   at a size that only proves that the checks run

It prints a line for each check, starts none after nine minutes, and exits with status 1 unless all of them passed.
"""

import argparse
import csv
import gc
import json
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from msgspec.structs import replace
from PIL import Image
from timing import lend_ultralytics_a_font, peer
from torch.nn.utils import parameters_to_vector

from leafcurate import CurateError, Dataset, Predictor, evaluate, load_detector, train
from leafcurate.augment.recipe import load_recipe
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors import hardware
from leafcurate.detectors.config import PRECISIONS, ModelConfig
from leafcurate.detectors.inference.detections import batch_of
from leafcurate.detectors.layers.ssd import ssd_scan
from leafcurate.detectors.training import trainer
from leafcurate.detectors.training.batches import EpochSampler, StreamDataset
from leafcurate.detectors.training.loader import Loader
from leafcurate.detectors.training.resized import with_resized_copies
from leafcurate.pipeline.demo.orchard import write_orchard
from leafcurate.schemas import boxes

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from networks import LEAST_GRADIENT_COSINE, loss_and_gradient, model_of, recurrence

DETECTORS = ("bsmamba", "aslvn")
LAST_START_SECONDS = 540
BATCH = 16
SMALL, LARGE = (640, 480), (4000, 3000)
MOST_LOADER_RATIO = 1.2
MOST_SCAN_ERROR = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 3e-2}  # a few roundings of the inputs' type


class Size(NamedTuple):
    trees: int  # of ten photos each
    imgsz: int
    epochs: int
    gradient_imgsz: int  # small, since the reference is worked out on the CPU
    scan_length: int
    large_photos: int


FULL = Size(trees=24, imgsz=640, epochs=3, gradient_imgsz=160, scan_length=1600, large_photos=16)
TOY = Size(trees=2, imgsz=64, epochs=2, gradient_imgsz=64, scan_length=100, large_photos=4)


class Failed(Exception):
    pass


def judged(passed: bool, figures: str) -> str:
    if not passed:
        raise Failed(figures)
    return figures


def rows_of(run: Path) -> list[dict[str, str]]:
    return list(csv.DictReader((run / "results.csv").read_text("utf-8").splitlines()))


def metrics_of(run: Path) -> dict[str, Any]:
    return json.loads((run / "metrics.json").read_text("utf-8"))


class Checks:
    def __init__(self, folder: Path, device: str, size: Size) -> None:
        self.folder, self.device, self.size, self.is_cuda = folder, device, size, device.startswith("cuda")
        drawn = Dataset(folder / "drawn")
        drawn.merge(write_orchard(folder / "orchard", trees=size.trees))
        drawn.split("8:1:1")
        self.export = folder / "yolo"
        drawn.export(self.export)
        for photo in self.export.glob("images/*/*.jpg"):  # a YOLO box is a share of its image, at any size
            Image.open(photo).resize((size.imgsz, size.imgsz * 3 // 4)).save(photo, quality=90)
        with open_training_data(drawn.path, None, None) as data:
            self.examples, self.classes = data.splits["train"], data.classes

    def all(self) -> Iterator[tuple[str, Callable[[], str]]]:
        for precision in self.precisions():
            yield f"scan {precision}", partial(self.scan, precision)
            for model in DETECTORS:
                yield f"gradients {model} {precision}", partial(self.gradients, model, precision)
                yield f"train {model} {precision}", partial(self.training, model, precision)
        yield "workers", self.workers
        yield "loader", self.loader
        yield "resume", self.resume
        yield "eval", self.scoring
        yield "run", self.pipeline
        if self.is_cuda:
            yield "memory", self.memory
        yield "speed", self.speed

    def precisions(self) -> Iterator[str]:
        for precision in PRECISIONS:
            try:
                yield hardware.choose_precision(self.device, precision)
            except CurateError as error:
                print(f"Left out: {error}")

    def trained(self, name: str, model: str, **options: Any) -> Path:
        """A run that has finished is not trained again."""
        usual = {"epochs": self.size.epochs, "imgsz": self.size.imgsz, "batch": BATCH, "device": self.device}
        train(self.export, model, self.folder / name, **usual | options, pretrained=False, resume=True)
        return self.folder / name

    def images_a_second(self, epoch_ends: list[float]) -> float:
        """After the first epoch, which starts the workers and compiles kernels."""
        return len(self.examples) * (len(epoch_ends) - 1) / max(epoch_ends[-1] - epoch_ends[0], 0.1)

    def speed_of(self, run: Path) -> float:
        return self.images_a_second([float(row["time"]) for row in rows_of(run)])

    def scan(self, precision: str) -> str:
        torch.manual_seed(0)
        length, kind = self.size.scan_length, getattr(torch, precision)
        x, b, c, weights = (torch.randn(2, length, *shape).to(kind) for shape in [(2, 16), (32,), (32,), (2, 16)])
        given = [x, -0.1 * torch.rand(2, length, 2), b, c]
        exact = [tensor.double().requires_grad_() for tensor in given]
        own = [tensor.to(self.device, copy=True).requires_grad_() for tensor in given]
        with hardware.reduced_precision(own[0].device, precision):
            scanned = ssd_scan(*own)

        def with_gradients(y: torch.Tensor, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
            return [t.detach().cpu().double() for t in (y, *torch.autograd.grad(y, inputs, weights.to(y)))]

        pairs = zip(with_gradients(scanned, own), with_gradients(recurrence(*exact), exact), strict=True)
        error = np.max([((found - true).norm() / true.norm()).item() for found, true in pairs])
        return judged(error < MOST_SCAN_ERROR[precision], f"values and gradients within {error:.1e} of the recurrence")

    def gradients(self, name: str, precision: str) -> str:
        model, device = model_of(name), torch.device(self.device)
        config = ModelConfig(model=name, classes=self.classes, imgsz=self.size.gradient_imgsz)
        batch = StreamDataset(ExampleStream(self.examples), config).batch([(row, 0, 0) for row in range(4)])
        true_loss, true = loss_and_gradient(model, trainer.tensors_of(batch, torch.device("cpu")), "float32")
        model.to(device, memory_format=hardware.memory_format(device))
        loss, found = loss_and_gradient(model, trainer.tensors_of(batch, device), precision)
        cosine = torch.cosine_similarity(found, true, 0).item()
        passed = cosine > LEAST_GRADIENT_COSINE[precision] and abs(loss / true_loss - 1) < 0.05
        return judged(passed, f"cosine {cosine:.3f} with float32 on the CPU; loss {loss:.2f} beside {true_loss:.2f}")

    def training(self, model: str, precision: str) -> str:
        if self.is_cuda:
            torch.cuda.reset_peak_memory_stats(self.device)
        run = self.trained(f"{model}-{precision}", model, precision=precision)
        schedule = metrics_of(run)["schedule"]
        losses = [sum(float(value) for name, value in row.items() if name.startswith("train/")) for row in rows_of(run)]
        figures = f"loss {losses[0]:.2f} to {losses[-1]:.2f}, {self.speed_of(run):.1f} images a second"
        figures += f", batch {schedule['batch']}, ended in {schedule['precision']}"
        if self.is_cuda:
            figures += f", {torch.cuda.max_memory_allocated(self.device) / 1e9:.1f} GB"
        learned = self.size is TOY or losses[-1] < losses[0]  # a toy run takes two steps
        return judged(learned and schedule["precision"] == precision, figures)

    def loader_of(self, examples: list[Example], imgsz: int, workers: int) -> Loader:
        stream = ExampleStream(examples, replace(load_recipe("apricot"), growth=2))  # its mosaics read donors
        dataset = StreamDataset(stream, ModelConfig(model="", classes=self.classes, imgsz=imgsz))
        return Loader(dataset, EpochSampler(stream, 0), BATCH, workers)

    def workers(self) -> str:
        count = max(hardware.choose_loader_workers(self.device), 2)
        alone, shared = (self.loader_of(self.examples, self.size.imgsz, workers) for workers in (0, count))
        for expected, found in zip(alone, shared, strict=True):
            np.testing.assert_equal(found, expected)
        shared.close()
        return f"{count} workers give the same {len(alone)} batches as none"

    def loader(self) -> str:
        loaders = []
        for size in (SMALL, LARGE):
            photos = [self.at_size(example, size) for example in self.examples[: self.size.large_photos]]
            loaders.append(self.loader_of(with_resized_copies(photos, SMALL[0], self.folder / "copies"), SMALL[0], 0))
        first, *later = ([milliseconds_an_image(loader) for loader in loaders] for _ in range(6))
        small, large = np.min(later, axis=0)
        figures = f"{large:.1f} ms an image at 12 megapixels (first pass {first[1]:.0f}), {small:.1f} at 640 px"
        return judged(large <= MOST_LOADER_RATIO * small, f"{figures}: {large / small:.2f} times")

    def at_size(self, example: Example, size: tuple[int, int]) -> Example:
        file, scales = self.folder / f"{example.id}-{size[0]}.jpg", np.divide(size, example.size).tolist()
        Image.fromarray(example.pixels(None)).resize(size).save(file, quality=95)
        objects = [replace(item, box=boxes.scaled(item.box, *scales)) for item in example.objects]
        return replace(example, file=str(file), size=size, objects=objects)

    def resume(self) -> str:
        options = {"imgsz": self.size.gradient_imgsz, "epochs": 2, "batch": len(self.examples) // 2 + 1, "workers": 2}
        whole, after_step = self.trained("whole", "aslvn", **options), trainer.Trainer._after_step

        def stop_in_last_step(running: trainer.Trainer) -> None:
            after_step(running)
            if running.position.steps == 4:
                raise InterruptedError

        stopping = patch.object(trainer.Trainer, "_after_step", stop_in_last_step)
        with patch.object(trainer, "CHECKPOINT_SECONDS", 0):
            with stopping, suppress(InterruptedError):
                self.trained("resumed", "aslvn", **options)
            judged(not (self.folder / "resumed/metrics.json").exists(), "the run was not stopped")
            resumed = self.trained("resumed", "aslvn", **options)
        expected, found = (parameters_to_vector(load_detector(run).parameters()) for run in (whole, resumed))
        apart = ((found - expected).norm() / expected.norm()).item()
        # Some CUDA kernels add in no fixed order, so the two need not be equal.
        return judged(apart < 0.01, f"weights within {apart:.1e} of an unbroken run's")

    def scoring(self) -> str:
        precision = hardware.choose_precision(self.device)
        runs, apart = [self.trained(f"{m}-{precision}", m, precision=precision) for m in DETECTORS], []
        evaluate(*runs, out=self.folder / "comparison", device=self.device)
        for run in runs:
            networks = [Predictor(run, device=device).network for device in ("cpu", self.device)]
            expected, found = (network(*batch_of(network.config, self.examples[:2])) for network in networks)
            apart.append(np.abs(found.boxes - expected.boxes).mean())
        return judged(np.max(apart) < 0.5, f"boxes differ from the CPU's by {np.max(apart):.3f} px on average")

    def pipeline(self) -> str:
        training = {"model": "aslvn", "out": "piped", "epochs": 1, "imgsz": self.size.gradient_imgsz, "workers": 2}
        steps = {"dataset": "piped-data", "merge": {"sources": ["yolo"]}, "split": {"ratios": "8:1:1"}}
        file = self.folder / "pipeline.yaml"
        file.write_text(json.dumps(steps | {"train": training | {"pretrained": False, "device": self.device}}))
        command = [sys.executable, "-m", "leafcurate", "run", file]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        judged(ended.returncode == 0, ended.stderr)
        schedule = metrics_of(self.folder / "piped")["schedule"]
        return f"`curate run` trained on {schedule['device']} with {schedule['workers']} loader workers"

    def memory(self) -> str:
        """In float32, `bsmamba` needs several times this much for a whole batch."""
        total = torch.cuda.get_device_properties(self.device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(3e9 / total, 1.0), self.device)
        try:
            written = metrics_of(self.trained("short-of-memory", "bsmamba", epochs=1, imgsz=640, precision="float32"))
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0, self.device)
        batch = written["schedule"]["batch"]
        return judged(batch < BATCH and written["epochs_run"] == 1, f"held to 3 GB, it went on with a batch of {batch}")

    def speed(self) -> str:
        ours = self.speed_of(self.trained("yolov8s", "yolov8s"))
        release_memory()
        lend_ultralytics_a_font()
        arguments = self.export / "data.yaml", self.size.imgsz, self.folder / "stock", self.device, self.size.epochs
        stock = self.images_a_second(
            [*map(float, peer("ultralytics_train", *arguments, python=sys.executable).split())]
        )
        return f"yolov8s at {self.size.imgsz} px: {ours:.1f} images a second, stock Ultralytics {stock:.1f}"


def milliseconds_an_image(loader: Loader) -> float:
    """Of processor time, on which other programs have less effect."""
    started = time.process_time()
    images = sum(len(batch["img"]) for batch in loader)
    return 1000 * (time.process_time() - started) / images


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def outcome_of(check: Callable[[], str]) -> tuple[str, str]:
    try:
        return "ok", check()
    except (Failed, CurateError) as error:
        return "FAILED", str(error)
    except Exception:
        return "FAILED", traceback.format_exc()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", help="cpu, mps or cuda:N")
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the checks whose names hold one of these words")
    given, started, verdicts = parser.parse_args(), time.monotonic(), []
    device = hardware.choose_device(given.device)
    if device == "cpu" and not (given.device or given.toy):
        raise CurateError("there is no GPU to check. On Colab, choose one under Runtime, Change runtime type")
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else platform.machine()
    print(f"{device} ({name}), torch {torch.__version__}, Python {platform.python_version()}, {platform.system()}")
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, check in Checks(Path(folder), device, TOY if given.toy else FULL).all():
            if given.only and set(given.only).isdisjoint(name.split()):
                continue
            is_late = time.monotonic() - started > LAST_START_SECONDS
            verdict, figures = ("late", f"run it with --only {name.split()[-1]}") if is_late else outcome_of(check)
            release_memory()
            print(f"{verdict:7}{name:28}{figures}", flush=True)
            verdicts.append(verdict)
    print(f"{verdicts.count('ok')} of {len(verdicts)} checks passed in {time.monotonic() - started:.0f} s")
    return 0 if set(verdicts) == {"ok"} else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CurateError as error:
        sys.exit(f"Error: {error}")
