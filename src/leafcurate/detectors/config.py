"""What to train and how, checked before torch is loaded."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.settings import checked_seed

STOCK_YOLO = re.compile(r"yolov[58][nsmlx]|yolov9[tsmce]|yolov10[nsmblx]|yolo(11|12|26)[nsmlx]")
STRIDE = 32


class BSMambaSwitches(Struct, forbid_unknown_fields=True):
    simam: bool = True
    neck: Literal["hcmamba", "c2f", "swin"] = "hcmamba"
    bifpn: bool = True


class AslvnSwitches(Struct, forbid_unknown_fields=True):
    attention: Literal["state", "none", "channel", "spatial"] = "state"
    latent: bool = True
    backbone: str = "mobilenetv3_large_100.ra_in1k"


class NoSwitches(Struct, forbid_unknown_fields=True):
    pass


_SWITCHES: dict[str, type[Struct]] = {"bsmamba": BSMambaSwitches, "aslvn": AslvnSwitches}


class Sensor(Struct):
    name: str
    mean: float
    deviation: float


class ModelConfig(Struct, kw_only=True):
    """All that is needed to rebuild a network for its weights: a run's config.json."""

    model: str
    classes: list[str]
    imgsz: int = 640
    switches: dict[str, Any] = {}
    sensors: list[Sensor] = []


class TrainOptions(Struct, kw_only=True, forbid_unknown_fields=True):
    """None leaves the choice to the hardware and the data."""

    model: str
    epochs: int | None = None
    minutes: float | None = None
    imgsz: int | None = None
    batch: int | None = None
    fold: int | None = None
    seed: int = 0
    device: str | None = None
    pretrained: bool = True
    augment: bool = True
    switches: dict[str, Any] = {}

    def check(self) -> None:
        checked_switches(self.model, self.switches)
        checked_seed(self.seed)
        for name in ("epochs", "minutes", "batch"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise UsageError(f"{name} must be above 0")
        if self.imgsz is not None and (self.imgsz % STRIDE or not 2 * STRIDE <= self.imgsz <= 4096):
            raise UsageError(f"imgsz must be a multiple of {STRIDE}, from {2 * STRIDE} to 4096")
        if self.device and not re.fullmatch(r"cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError(f"device '{self.device}' must be cpu, mps, cuda or cuda:N")


def checked_switches(model: str, switches: dict[str, Any]) -> dict[str, Any]:
    """Every switch of the model, with its value."""
    if model not in _SWITCHES and not STOCK_YOLO.fullmatch(model):
        raise UsageError(f"unknown model '{model}': use bsmamba, aslvn, or a YOLO such as yolov8s, yolo11n or yolo26m")
    shape = _SWITCHES.get(model, NoSwitches)
    try:
        return msgspec.structs.asdict(msgspec.convert(switches, shape, strict=False))
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. The switches of {model}: {', '.join(shape.__struct_fields__) or 'none'}") from error


def check_run_is_free(run: Path) -> None:
    if run.exists() and (run.is_file() or any(run.iterdir())):
        raise FileError(run, "exists, and a run is never overwritten: choose another folder")
