"""From a class name as someone wrote it to a `crop/condition` label and a stage."""

import difflib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import msgspec
from msgspec import Struct

from leafcurate.schemas.names import name_key, snake, spell_out_signs, squash, words
from leafcurate.schemas.records import Stage
from leafcurate.schemas.stages import cut_stage

UNKNOWN_CROP = "unknown"
FIELD_CROP = "apricot"
_BEFORE = ("", "leaf")
_AFTER = ("", "leaf", "leaves", "disease")
_LINKING_WORDS = ("of", "on", "in")  # "powdery mildew on cucumber"
_PLANT_PARTS = ("leaf", "leaves", "plant", "fruit")
_LONGEST_CROP_WORDS = 3  # "cherry including sour"
_LONGEST_CROP_LETTERS = 30
_STATED_CROP = re.compile(r"([^/]+?)(?:/|___)([^/]+)")
_FIRST_OF_CAMEL_CASE = re.compile(r"([A-Za-z][a-z]+)([A-Z].*)")
_SUGGESTIONS = 3


class Crop(Struct, forbid_unknown_fields=True):
    names: list[str] = []
    conditions: dict[str, list[str] | None] = {}


class TaxonomyFile(Struct, forbid_unknown_fields=True):
    conditions: dict[str, list[str]] = {}
    crops: dict[str, Crop] = {}
    labels: dict[str, str] = {}


class _BuiltIn(TaxonomyFile):
    plantdoc_names: dict[str, str] = {}
    other_crops: dict[str, list[str]] = {}
    named_after_a_crop: list[str] = []


class Resolved(NamedTuple):
    label: str
    stage: Stage | None
    known: bool


@cache
def _built_in() -> _BuiltIn:
    return msgspec.yaml.decode((files("leafcurate.schemas") / "taxonomy.yaml").read_bytes(), type=_BuiltIn)


def _padded(name: str) -> list[str]:
    return [before + name + after for before, after in product(_BEFORE, _AFTER)]


def _spellings(condition: str, aliases: Iterable[str]) -> dict[str, str]:
    keys = [key for alias in (condition, *aliases) for key in _padded(name_key(alias))]
    return dict.fromkeys(keys, snake(spell_out_signs(condition)))


class Taxonomy:
    """The built-in taxonomy, with the user's additions."""

    def __init__(self, *additions: TaxonomyFile) -> None:
        built_in = _built_in()
        taxonomies = [built_in, *additions]
        self._crop_of = {squash(name): crop for crop, names in built_in.other_crops.items() for name in (crop, *names)}
        self._conditions: dict[str, dict[str, str]] = {}  # crop, then the key of a spelling
        self._on_any_crop: dict[str, str] = {}
        self._whole = {name_key(name): label for each in taxonomies for name, label in each.labels.items()}
        self._plantdoc = {name_key(name): label for name, label in built_in.plantdoc_names.items()}
        self._named_after_a_crop = tuple(map(squash, built_in.named_after_a_crop))
        for taxonomy in taxonomies:
            for condition, aliases in taxonomy.conditions.items():
                self._on_any_crop |= _spellings(condition, aliases)
            for crop_name, crop in taxonomy.crops.items():
                self._add_crop(snake(crop_name), crop, taxonomies)
        self.labels = sorted({f"{crop}/{name}" for crop, names in self._conditions.items() for name in names.values()})

    def _add_crop(self, name: str, crop: Crop, taxonomies: list[TaxonomyFile]) -> None:
        self._crop_of |= {squash(spelling): name for spelling in (name, *crop.names)}
        spellings = self._conditions.setdefault(name, {})
        for condition, aliases in crop.conditions.items():
            shared = [alias for taxonomy in taxonomies for alias in taxonomy.conditions.get(condition, [])]
            spellings |= _spellings(condition, [*(aliases or []), *shared])

    def crop_named(self, text: str) -> str:
        """The taxonomy's name for a crop, or the text in snake case."""
        return self._crop_of.get(squash(text), snake(text))

    def crop_in(self, text: str) -> str | None:
        """The one crop that a folder's name mentions."""
        if self._is_named_after_a_crop(text):
            return None
        mentions = self._mentions(words(re.sub(r"\d", " ", text)))
        crops = {crop for crop, _, _ in mentions}
        return crops.pop() if len(crops) == 1 else None

    def only_crop_fitting(self, names: Iterable[str]) -> str | None:
        """The crop of a source's names, where just one crop has every disease that they name."""
        fitting, diseases, unknown = set(self._conditions), set(), set()
        for name in names:
            resolved = [self.resolve(name, crop) for crop in self._conditions]
            known = [result.label.partition("/") for result in resolved if result.known]
            if not known:
                unknown.add(resolved[0].label)
                continue
            fitting &= {crop for crop, _, _ in known}
            diseases |= {known[0][2]} - {"healthy"}
        # One disease is thin evidence ("mosaic" is no proof of tomato), except for the crop that users photograph.
        needed = 1 if fitting == {FIELD_CROP} else 2
        return fitting.pop() if len(fitting) == 1 and len(diseases) >= max(needed, len(unknown)) else None

    def resolve(self, name: str, crop: str | None = None) -> Resolved:
        """`crop` is for a name that has none. A name not known here becomes a label of its own."""
        name = spell_out_signs(name)
        # The whole name comes first, so that "Late blight" is a disease.
        trailing = cut_stage(name)
        for text, stage in ((name, None), trailing, cut_stage(name, leading=True)):
            label = self._look_up(text, crop)
            if label:
                return Resolved(label, stage, True)
        # A leading "early" is left in: early leaf spot of peanut is a disease too.
        text, stage = trailing
        crop, condition = self._crop_and_condition(text, crop)
        if stage and squash(condition) in _padded("blight"):
            return self.resolve(f"{crop}/{stage} blight")
        return Resolved(f"{crop}/{snake(condition) or 'unnamed'}", stage, False)

    def nearest(self, label: str) -> list[str]:
        crop, _, condition = label.partition("/")
        same_condition = [known for known in self.labels if known.endswith(f"/{condition}")]
        if crop == UNKNOWN_CROP and same_condition:
            return same_condition[:_SUGGESTIONS]
        of_its_crop = [known for known in self.labels if crop == UNKNOWN_CROP or known.startswith(f"{crop}/")]
        misspelt_crop = crop not in self._crop_of.values()
        return difflib.get_close_matches(label, self.labels if misspelt_crop else of_its_crop, _SUGGESTIONS)

    def _look_up(self, text: str, default_crop: str | None) -> str | None:
        key = name_key(text)
        if key in self._whole:
            return self._whole[key]
        if key in self._plantdoc and "/" not in text:  # `tomato/leaf` is a label of our own making
            return self._plantdoc[key]
        crop, condition = self._crop_and_condition(text, default_crop)
        spellings = self._spellings_of(crop)
        # PlantVillage repeats the crop: Tomato___Tomato_mosaic_virus.
        repeated_crop, bare_condition = self._split_crop(condition)
        known = spellings.get(name_key(condition))
        if not known and repeated_crop == crop:
            known = spellings.get(name_key(bare_condition))
        return f"{crop}/{known}" if known else None

    def _spellings_of(self, crop: str) -> dict[str, str]:
        if crop in self._conditions:
            return self._conditions[crop]
        return self._on_any_crop if squash(crop) in self._crop_of else {}

    def _crop_and_condition(self, text: str, default_crop: str | None) -> tuple[str, str]:
        """A crop in the name beats the default, unless it is only part of the name of a disease or pest."""
        if default_crop and self._is_named_after_a_crop(text) and not _STATED_CROP.fullmatch(text):
            return default_crop, text
        own_crop, condition = self._split_crop(text)
        return own_crop or default_crop or UNKNOWN_CROP, condition

    def _is_named_after_a_crop(self, text: str) -> bool:
        return squash(text).startswith(self._named_after_a_crop)

    def _mentions(self, parts: list[str]) -> list[tuple[str, int, int]]:
        """Each crop that the words name, and from which word to which. "Sweet potato" does not name the potato."""
        mentions, start = [], 0
        while start < len(parts):
            ends = range(min(start + _LONGEST_CROP_WORDS, len(parts)), start, -1)
            end = next((end for end in ends if "".join(parts[start:end]) in self._crop_of), None)
            if end:
                mentions.append((self._crop_of["".join(parts[start:end])], start, end))
            start = end or start + 1
        return mentions

    def _split_crop(self, text: str) -> tuple[str | None, str]:
        """The crop that a name holds, and the rest of the name."""
        stated = _STATED_CROP.fullmatch(text)
        if stated and squash(stated[1]) and squash(stated[2]):
            crop = self.crop_named(stated[1])
            return (None if crop == UNKNOWN_CROP else crop), stated[2]
        parts = words(text)
        # Inside a name, "orange" may be a colour; "healthy orange leaf" shows that it is not.
        mentions = [
            (crop, start, end)
            for crop, start, end in self._mentions(parts)
            if start == 0 or end == len(parts) or parts[end] in _PLANT_PARTS
        ]
        if not mentions:
            return self._split_unspaced_crop(text)
        # A name that holds two crops starts or ends with its own.
        crop, start, end = min(mentions, key=lambda mention: (mention[1] > 0, mention[2] < len(parts)))
        before = parts[: start - 1] if start and parts[start - 1] in _LINKING_WORDS else parts[:start]
        rest = " ".join([*before, *parts[end:]])
        return (crop, rest) if rest else (None, text)

    def _split_unspaced_crop(self, text: str) -> tuple[str | None, str]:
        """TomatoLateBlight, 黄瓜霜霉病, or tomatolateblight, where only a known condition shows where the crop ends."""
        camel_case = _FIRST_OF_CAMEL_CASE.fullmatch(text)
        if camel_case and squash(camel_case[1]) in self._crop_of:
            return self.crop_named(camel_case[1]), camel_case[2]
        joined = squash(text)
        for length in range(min(len(joined) - 1, _LONGEST_CROP_LETTERS), 0, -1):
            start, rest = joined[:length], joined[length:]
            if start in self._crop_of:
                crop = self._crop_of[start]
                chinese_word = length > 1 and not start.isascii()
                if chinese_word or rest in self._spellings_of(crop):
                    return crop, snake(text)[length:] if chinese_word else rest
        return None, text
