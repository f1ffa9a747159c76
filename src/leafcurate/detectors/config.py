"""What to train and how, checked before torch is loaded."""

import math
import re
from typing import Any

from msgspec import Struct

from leafcurate.curation.examples.mix import Mix, parse_mix
from leafcurate.detectors.models.registry import checked_switches
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.settings import checked_seed

STRIDE = 32  # of every model's coarsest map
_MOST_IMGSZ = 4096
PRESETS = ("paper", "tomato", "apricot")
PRECISIONS = ("float32", "bfloat16", "float16")
ALL_FOLDS = "all"
SCRATCH, TIMM, INHERITED = "scratch", "timm's weights", "the backbone"  # where first weights come from
DEFAULT_CONFIDENCE = 0.25  # Ultralytics' own, for where val has not chosen one


class Sensor(Struct):
    name: str
    mean: float
    deviation: float


class ModelConfig(Struct, kw_only=True):
    """All that is needed to rebuild a network for its weights, and to read its outputs: a run's config.json."""

    model: str
    classes: list[str]
    imgsz: int = 640
    switches: dict[str, Any] = {}
    sensors: list[Sensor] = []
    tile: int | None = None  # a larger photo is cut into tiles of this side
    pruned: bool = False  # its layers are as wide as its weights say
    confidence: float = DEFAULT_CONFIDENCE  # with the best F1 on val
    context_weight: float = 0  # how far a box's class follows the other boxes of its photo
    stage_counts: dict[str, list[int]] = {}  # each label's training boxes that are early, middle and late
    stage_classes: bool = False  # the labels end in their stage
    readings: list[list[float]] | None = None  # on val: for each true state, how often the model saw each state
    progressions: dict[str, list[list[float]]] = {}  # each disease's daily rates between states, from dated series

    def disease(self, label: str, stage: str | None) -> str:
        return label.removesuffix(f"_{stage}") if self.stage_classes else label


class TrainOptions(Struct, kw_only=True, forbid_unknown_fields=True):
    """None leaves the choice to the preset, the hardware and the data."""

    model: str
    preset: str | None = None
    backbone: str | None = None
    epochs: int | None = None
    minutes: float | None = None
    imgsz: int | None = None
    batch: int | None = None
    fold: int | str | None = None  # a number, or "all"
    seed: int = 0
    device: str | None = None
    precision: str | None = None
    workers: int | None = None  # that load photos, for each GPU
    pretrained: bool = True
    augment: bool = True
    switches: dict[str, Any] = {}
    mix: Mix = {}
    from_run: str | None = None  # to fine-tune
    resume: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.fold, str) and self.fold.isdecimal():
            self.fold = int(self.fold)

    @property
    def one_fold(self) -> int | None:
        return self.fold if isinstance(self.fold, int) else None

    def all_switches(self) -> dict[str, Any]:
        return checked_switches(self.model, self.switches | ({"backbone": self.backbone} if self.backbone else {}))

    def check(self) -> None:
        self.all_switches()
        checked_seed(self.seed)
        parse_mix(self.mix)
        if self.preset not in (None, *PRESETS):
            raise UsageError(f"unknown preset '{self.preset}': use one of {', '.join(PRESETS)}")
        if not isinstance(self.fold, int | None) and self.fold != ALL_FOLDS:
            raise UsageError(f"fold '{self.fold}' must be a number or {ALL_FOLDS}")
        for name in ("epochs", "minutes", "batch"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} must be above 0")
        check_imgsz(self.imgsz)
        if self.device and not re.fullmatch(r"cpu|mps|cuda(:\d+(,\d+)*)?", self.device):
            raise UsageError(f"device '{self.device}' must be cpu, mps, cuda, cuda:N, or several GPUs as cuda:0,1")
        if self.precision not in (None, *PRECISIONS):
            raise UsageError(f"precision '{self.precision}' must be one of {', '.join(PRECISIONS)}")
        if self.workers is not None and self.workers < 0:
            raise UsageError("workers must be 0 or more")


def check_imgsz(imgsz: int | None) -> None:
    if imgsz is not None and (imgsz % STRIDE or not 2 * STRIDE <= imgsz <= _MOST_IMGSZ):
        raise UsageError(f"imgsz must be a multiple of {STRIDE}, from {2 * STRIDE} to {_MOST_IMGSZ}")


def check_confidence(confidence: float | None) -> None:
    if confidence is not None and not 0 < confidence <= 1:
        raise UsageError("confidence must be above 0 and at most 1")
