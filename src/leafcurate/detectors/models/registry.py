"""The detectors by name, with what must be known of each before torch is loaded.

To add one, write a module here with a function `(config, pretrained) -> Detector`, and name it in `MODELS`.
"""

import re
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from leafcurate.schemas.errors import UsageError

BACKBONE = "mobilenetv3_large_100.ra_in1k"
_STOCK_NAMES = re.compile(r"yolov[58][nsmlx]|yolov9[tsmce]|yolov10[nsmblx]|yolo(11|12|26)[nsmlx]|rtdetr-[lx]")


class Switches(Struct, forbid_unknown_fields=True):
    """What `--switch` may change in a model. One that has `small` can be compressed."""


class BSMambaSwitches(Switches):
    simam: bool = True
    neck: Literal["hcmamba", "c2f", "swin"] = "hcmamba"
    bifpn: bool = True
    backbone: str | None = None  # YOLOv8's own
    small: bool = False


class AslvnSwitches(Switches):
    attention: Literal["state", "none", "channel", "spatial"] = "state"
    latent: bool = True
    sensors: bool = True
    backbone: str = BACKBONE
    small: bool = False


class Model(NamedTuple):
    builder: str  # module:name, inside this package
    switches: type[Switches] = Switches
    paper: str = "tomato"  # the preset that `--preset paper` means
    stage_head: bool = False


MODELS = {
    "bsmamba": Model("bsmamba:bsmamba", BSMambaSwitches),
    "aslvn": Model("aslvn:Aslvn", AslvnSwitches, paper="apricot", stage_head=True),
}
STOCK = Model("stock:stock")  # any of Ultralytics' own


def model_named(name: str) -> Model:
    if name in MODELS:
        return MODELS[name]
    if _STOCK_NAMES.fullmatch(name):
        return STOCK
    raise UsageError(
        f"unknown model '{name}': use {', '.join(MODELS)}, rtdetr-l, or a YOLO such as yolov8s, yolo11n or yolo26m"
    )


def checked_switches(model: str, switches: dict[str, Any]) -> dict[str, Any]:
    """Every switch of the model, with its value."""
    shape = model_named(model).switches
    try:
        return msgspec.structs.asdict(msgspec.convert(switches, shape, strict=False))
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. The switches of {model}: {', '.join(shape.__struct_fields__) or 'none'}") from error
