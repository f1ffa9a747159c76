"""The choices that a dataset remembers from one command to the next."""

import math
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.names import snake
from leafcurate.schemas.taxonomy import TaxonomyFile

MAX_FOLDS = 20
DEFAULT_RECIPE = "field"


class LabelRules(Struct, kw_only=True):
    """How one source's names became labels. Merging the source again applies them again."""

    crop: str | None = None
    renames: dict[str, str | None] = {}  # None drops
    only: list[str] = []


class Credit(Struct, frozen=True):
    authors: str | None = None
    licence: str | None = None
    source: str | None = None  # its name in the dataset that exported it


class SourceFacts(Struct, kw_only=True):
    """What a report says of a source."""

    location: str  # the folder's or archive's name
    credits: list[Credit]
    options: dict[str, list[str]] = {}  # of `merge`, with files by name alone
    locations: list[str] = []  # digests of where it lay, by which a later merge knows it
    digest: str = ""  # of its files and all that they state


class SplitPlan(Struct, kw_only=True):
    ratios: tuple[float, float, float] | None = (0.7, 0.2, 0.1)
    folds: int | None = None
    seed: int = 0
    group_by: list[str] = []
    keep_test: bool = False
    test_sources: list[str] = []  # held out whole, as the test split


class Relabelling(Struct, kw_only=True):
    """One `relabel`. Each label is looked up once, so two can be swapped. None drops a class."""

    renames: dict[str, str | None] = {}
    renames_by_source: dict[str, dict[str, str | None]] = {}
    sources: list[str] = []  # those that the dataset had at the time


class Settings(Struct, kw_only=True):
    sources: dict[str, LabelRules] = {}
    facts: dict[str, SourceFacts] = {}
    taxonomies: list[TaxonomyFile] = []
    relabellings: list[Relabelling] = []  # oldest first
    split: SplitPlan | None = None
    recipe: dict[str, Any] | None = None
    dedupe_rules: int = 0  # the version of the comparison that made the matches; dedupe compares again if it is older


def parse_ratios(ratios: str | Sequence[float]) -> tuple[float, float, float]:
    """Train, val and test shares from `7:2:1`, `0.8:0.2` or a sequence."""
    written = re.split("[:,/]", ratios) if isinstance(ratios, str) else ratios
    try:
        shares = [float(share) for share in written]
    except ValueError:
        shares = []
    if len(shares) == 2:
        shares.append(0.0)
    if len(shares) != 3 or not all(0 <= share < math.inf for share in shares) or not shares[0]:
        raise UsageError(f"ratios '{ratios}' must be train:val:test, such as 7:2:1, with train above 0")
    train, val, test = (round(share / sum(shares), 9) for share in shares)
    return train, val, test


def split_plan(
    ratios: str | Sequence[float] | None,
    folds: int | None,
    seed: int | None,
    group_by: Sequence[str],
    keep_test: bool,
    earlier: SplitPlan | None,
    test_sources: Sequence[str] = (),
) -> SplitPlan:
    """What is not stated stays as it was in the earlier plan."""
    if ratios is not None and folds is not None:
        raise UsageError("give ratios or folds, not both")
    if folds is not None and not 2 <= folds <= MAX_FOLDS:
        raise UsageError(f"folds must be from 2 to {MAX_FOLDS}")
    plan = replace(earlier) if earlier else SplitPlan()
    if ratios is not None:
        plan.ratios, plan.folds = parse_ratios(ratios), None
    if folds is not None:
        plan.ratios, plan.folds = None, int(folds)
    plan.seed = plan.seed if seed is None else checked_seed(seed)
    plan.group_by = sorted(map(snake, group_by)) or plan.group_by
    if keep_test and plan.folds:
        raise UsageError("folds test every image once, so they cannot keep a published test split")
    plan.keep_test = keep_test or (plan.keep_test and not plan.folds)
    if test_sources and plan.folds:
        raise UsageError("folds test every image once, so they cannot hold a source out")
    plan.test_sources = [] if plan.folds else sorted(set(test_sources)) or plan.test_sources
    return plan


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**31:
        raise UsageError(f"a seed must be from 0 to {2**31 - 1}")
    return int(seed)  # a notebook may pass NumPy's
