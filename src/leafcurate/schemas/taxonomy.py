"""From a class name as someone wrote it to a `crop/condition` label and a stage."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import msgspec
from msgspec import Struct

from leafcurate.schemas.records import Stage
from leafcurate.schemas.stages import cut_stage

UNKNOWN_CROP = "unknown"
FIELD_CROP = "apricot"
_BEFORE = ("", "leaf")
_AFTER = ("", "leaf", "leaves", "disease")


class Crop(Struct, forbid_unknown_fields=True):
    names: list[str] = []
    conditions: dict[str, list[str] | None] = {}


class TaxonomyFile(Struct, forbid_unknown_fields=True):
    conditions: dict[str, list[str]] = {}
    crops: dict[str, Crop] = {}
    labels: dict[str, str] = {}


class Resolved(NamedTuple):
    label: str
    stage: Stage | None
    known: bool


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def squash(text: str) -> str:
    """What is left of a name without case, spaces and punctuation."""
    return "".join(words(text))


def snake(text: str) -> str:
    return "_".join(words(text))


def _padded(name: str) -> list[str]:
    return [before + name + after for before, after in product(_BEFORE, _AFTER)]


class Taxonomy:
    """The built-in taxonomy, with the user's additions."""

    def __init__(self, *additions: TaxonomyFile) -> None:
        built_in = msgspec.yaml.decode((files("leafcurate.schemas") / "taxonomy.yaml").read_bytes(), type=TaxonomyFile)
        parts = [built_in, *additions]
        self._crop_of: dict[str, str] = {}
        self._conditions: dict[str, dict[str, str]] = {}  # crop, then a squashed spelling
        self._whole = {squash(name): label for part in parts for name, label in part.labels.items()}
        for part in parts:
            for crop_name, crop in part.crops.items():
                self._add_crop(snake(crop_name), crop, parts)
        self.labels = sorted({f"{crop}/{name}" for crop, names in self._conditions.items() for name in names.values()})

    def _add_crop(self, name: str, crop: Crop, parts: list[TaxonomyFile]) -> None:
        self._crop_of |= {squash(spelling): name for spelling in (name, *crop.names)}
        spellings = self._conditions.setdefault(name, {})
        for condition, aliases in crop.conditions.items():
            shared = [alias for part in parts for alias in part.conditions.get(condition, [])]
            for alias in (condition, *(aliases or []), *shared):
                spellings |= dict.fromkeys(_padded(squash(alias)), snake(condition))

    def crop_named(self, text: str) -> str:
        """The taxonomy's name for a crop, or the text in snake case."""
        return self._crop_of.get(squash(text), snake(text))

    def crop_in(self, text: str) -> str | None:
        """The one crop that a folder's name mentions."""
        crops = {self._crop_of[word] for word in words(re.sub(r"\d", " ", text)) if word in self._crop_of}
        return crops.pop() if len(crops) == 1 else None

    def only_crop_fitting(self, names: Iterable[str]) -> str | None:
        """The crop of a source's names, where just one crop has every disease that they name."""
        fitting, diseases, strangers = set(self._conditions), set(), set()
        for name in names:
            resolved = [self.resolve(name, crop) for crop in self._conditions]
            known = [result.label.partition("/") for result in resolved if result.known]
            if not known:
                strangers.add(resolved[0].label)
                continue
            fitting &= {crop for crop, _, _ in known}
            diseases |= {known[0][2]} - {"healthy"}
        # One disease is thin evidence ("mosaic" is no proof of tomato), except for the crop that users photograph.
        enough = len(diseases) >= (1 if fitting == {FIELD_CROP} else 2) and len(diseases) >= len(strangers)
        return fitting.pop() if len(fitting) == 1 and enough else None

    def resolve(self, name: str, crop: str | None = None) -> Resolved:
        """`crop` is for a name that has none. A name not known here becomes a label of its own."""
        # The whole name comes first, so that "Late blight" is a disease.
        trailing = cut_stage(name)
        for text, stage in ((name, None), trailing, cut_stage(name, leading=True)):
            if label := self._look_up(text, crop):
                return Resolved(label, stage, True)
        # A leading "early" is left in: early leaf spot of peanut is a disease too.
        text, stage = trailing
        own_crop, condition = self._part_crop(text)
        if stage and squash(condition) in _padded("blight"):
            return self.resolve(f"{own_crop or crop or UNKNOWN_CROP}/{stage} blight")
        return Resolved(f"{own_crop or crop or UNKNOWN_CROP}/{snake(condition) or 'unnamed'}", stage, False)

    def nearest(self, label: str) -> list[str]:
        crop, _, condition = label.partition("/")
        same_condition = [known for known in self.labels if known.endswith(f"/{condition}")]
        if crop == UNKNOWN_CROP and same_condition:
            return same_condition[:3]
        return difflib.get_close_matches(label, self.labels, n=3, cutoff=0.6)

    def _look_up(self, text: str, default_crop: str | None) -> str | None:
        if label := self._whole.get(squash(text)):
            return label
        own_crop, condition = self._part_crop(text)
        crop = own_crop or default_crop or UNKNOWN_CROP
        spellings = self._conditions.get(crop, {})
        if own_crop and squash(condition) in ("leaf", "leaves"):
            condition = "healthy"  # PlantDoc's "Tomato leaf"
        # PlantVillage repeats the crop: Tomato___Tomato_mosaic_virus.
        repeated_crop, bare_condition = self._part_crop(condition)
        for spelling in (condition, bare_condition if repeated_crop == crop else condition):
            if known := spellings.get(squash(spelling)):
                return f"{crop}/{known}"
        return None

    def _part_crop(self, text: str) -> tuple[str | None, str]:
        """The crop that a name starts or ends with, and the rest of the name."""
        stated = re.fullmatch(r"([^/]+?)(?:/|___)([^/]+)", text)
        if stated and squash(stated[1]) and squash(stated[2]):
            crop = self.crop_named(stated[1])
            return (None if crop == UNKNOWN_CROP else crop), stated[2]
        parts = words(text)
        for count in range(min(len(parts) - 1, 3), 0, -1):
            if leading := self._crop_of.get("".join(parts[:count])):
                return leading, " ".join(parts[count:])
            if trailing := self._crop_of.get("".join(parts[-count:])):
                return trailing, " ".join(parts[:-count])
        # Without word breaks (TomatoLateBlight, 番茄晚疫病), only a known condition shows where the crop ends.
        joined = "".join(parts)
        for spelling, crop in self._crop_of.items():
            if joined.startswith(spelling) and joined[len(spelling) :] in self._conditions[crop]:
                return crop, joined[len(spelling) :]
        return None, text
