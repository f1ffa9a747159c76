"""The choices that a dataset remembers from one command to the next."""

import math
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.taxonomy import TaxonomyFile

MAX_FOLDS = 20


class LabelRules(Struct, kw_only=True):
    """How one source's names became labels. Merging the source again applies them again."""

    crop: str | None = None
    renames: dict[str, str | None] = {}  # None drops
    only: list[str] = []


class SplitPlan(Struct, kw_only=True):
    ratios: tuple[float, float, float] | None = (0.7, 0.2, 0.1)
    folds: int | None = None
    seed: int = 0
    group_by: list[str] = []
    keep_test: bool = False


class Settings(Struct, kw_only=True):
    sources: dict[str, LabelRules] = {}
    taxonomies: list[TaxonomyFile] = []
    split: SplitPlan | None = None
    recipe: dict[str, Any] | None = None


def parse_ratios(ratios: str | Sequence[float]) -> tuple[float, float, float]:
    """Train, val and test shares from `7:2:1`, `0.8:0.2` or a sequence."""
    try:
        parts = [float(part) for part in (re.split("[:,/]", ratios) if isinstance(ratios, str) else ratios)]
    except ValueError:
        parts = []
    if len(parts) not in (2, 3) or not all(0 <= part < math.inf for part in parts) or not parts[0]:
        raise UsageError(f"ratios '{ratios}' must be train:val:test, such as 7:2:1, with train above 0")
    train, val, test = (round(part / sum(parts), 9) for part in [*parts, 0.0][:3])
    return train, val, test
