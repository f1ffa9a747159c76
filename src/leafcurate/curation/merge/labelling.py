"""One source's names as labels: the taxonomy, then the user's renames and selection."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from leafcurate.converters.entries import Entry
from leafcurate.converters.source import Source, folders_of
from leafcurate.schemas.names import name_key, squash, telling_punctuation
from leafcurate.schemas.records import Stage
from leafcurate.schemas.settings import LabelRules
from leafcurate.schemas.stages import cut_stage, stage_named
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Resolved, Taxonomy


class Label(NamedTuple):
    label: str
    stage: Stage | None
    wanted: bool


class Labeller:
    def __init__(
        self, taxonomy: Taxonomy, rules: LabelRules, source: Source, entries: list[Entry], in_dataset: Iterable[str]
    ) -> None:
        self._taxonomy, self._rules, self._source = taxonomy, rules, source
        self._resolve, self._crop_in = cache(taxonomy.resolve), cache(taxonomy.crop_in)
        self._label = cache(self._work_out)
        self._spellings = {name_key(label): label for label in sorted(in_dataset, reverse=True)}
        self._unknown_names: dict[str, Counter[str]] = defaultdict(Counter)  # by label
        self._first_seen: dict[str, str] = {}  # a label, and a file or folder that has it
        self.used_renames: set[str] = set()  # squashed
        self.assumed_crop: str | None = None  # set once a name has needed the source's crop
        names = {shape.name for entry in entries for shape in entry.shapes or []}
        names |= {entry.class_names[0] for entry in entries if entry.class_names and not entry.known_class_only}
        self._variants = _variants(names)
        self._map_keys: dict[str, list[str]] = defaultdict(list)
        for typed in rules.renames:
            self._map_keys[name_key(typed)].append(typed)
        renamed = [rules.renames.get(self._map_key(name) or name, name) for name in sorted(names)]
        self._source_crop = taxonomy.crop_in(source.name) or taxonomy.only_crop_fitting(filter(None, renamed))

    def label(self, name: str, entry: Entry, uses: int = 1) -> Label:
        crop = self._crop_of(entry)
        if crop is None and self._source_crop and not entry.exported:
            crop = self._source_crop
            if self._resolve(name, crop) != self._resolve(name, None):
                self.assumed_crop = crop
        label, known = self._label(name, crop)
        if label.wanted and not known:
            self._first_seen.setdefault(label.label, entry.annotation_file or entry.path.rpartition("/")[0])
            self._unknown_names[label.label][name] += uses
        return label

    def class_of(self, entry: Entry) -> Label | None:
        """The label of a photo with no boxes: its deepest folder with a known name, or else its own folder."""
        crop = self.crop_of(entry)
        known = [name for name in entry.class_names if self._map_key(name) or self._resolve(name, crop).known]
        names = known or ([] if entry.known_class_only else entry.class_names)
        return self.label(names[0], entry) if names else None

    def crop_of(self, entry: Entry) -> str | None:
        """By `--crop`, else by the photo's folders, else the crop of the whole source."""
        return self._crop_of(entry) or self._source_crop

    def selects(self, label: str) -> bool:
        return not self._rules.only or any(fnmatchcase(label, pattern.lower()) for pattern in self._rules.only)

    def folder_stage(self, entry: Entry) -> Stage | None:
        crop = self.crop_of(entry)
        for name in reversed([self._source.name, *folders_of(entry.path)]):
            resolved = self._resolve(name, crop)
            stage = resolved.stage if resolved.known else stage_named(name)
            if stage:
                return stage
        return None

    def report_unknown(self) -> None:
        for label, names in self._unknown_names.items():
            hints = []
            nearest = self._taxonomy.nearest(label)
            if nearest:
                hints.append(f"nearest: {', '.join(nearest)}")
            if label.startswith(f"{UNKNOWN_CROP}/"):
                hints.append("--crop names its crop")
            spellings = " or ".join(f"'{name}'" for name in sorted(names)[:5])
            cause = f"{spellings} ({names.total()} uses) is not in the taxonomy"
            action = f"kept as {label} ({'; '.join(hints)})" if hints else f"kept as {label}"
            self._source.report("unknown_label", self._first_seen[label], cause, action)

    def _crop_of(self, entry: Entry) -> str | None:
        if self._rules.crop:
            return self._taxonomy.crop_named(self._rules.crop)
        return entry.crop or next(filter(None, map(self._crop_in, reversed(folders_of(entry.path)))), None)

    def _map_key(self, name: str) -> str | None:
        """The key of `--map` that means this name."""
        keys = self._map_keys.get(name_key(name), [])
        if len(keys) > 1 or name in self._variants:
            keys = [key for key in keys if telling_punctuation(key) == telling_punctuation(name)]
        return keys[0] if keys else None

    def _work_out(self, name: str, crop: str | None) -> tuple[Label, bool]:
        """The name's label, and whether the taxonomy or the user vouches for it."""
        resolved = self._resolve(name, crop)
        label = resolved.label + self._variants.get(name, "")
        if not resolved.known or label != resolved.label:
            resolved = Resolved(self._spellings.setdefault(name_key(label), label), resolved.stage, known=False)
        without_stage = cut_stage(name)[0] if resolved.stage else name
        key = self._map_key(name) or self._map_key(without_stage) or self._map_key(resolved.label)
        if key:
            self.used_renames.add(squash(key))
            target = self._rules.renames[key]
            if target is None:
                return Label(resolved.label, resolved.stage, wanted=False), resolved.known
            own_crop = resolved.label.partition("/")[0]
            renamed = self._resolve(target, crop if own_crop == UNKNOWN_CROP else own_crop)
            resolved = Resolved(renamed.label, renamed.stage or resolved.stage, known=True)
        return Label(resolved.label, resolved.stage, self.selects(resolved.label)), resolved.known


def _variants(names: Iterable[str]) -> dict[str, str]:
    """For names that only their punctuation tells apart, such as `1.5` and `1-5`, an ending that keeps them apart."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[name_key(cut_stage(name)[0])].append(name)
    endings = {}
    for spellings in alike.values():
        kinds = sorted(set(map(telling_punctuation, spellings)))
        if len(kinds) > 1:
            for name in spellings:
                number = kinds.index(telling_punctuation(name)) + 1
                endings[name] = f"_variant_{number}" if number > 1 else ""
    return endings
