"""One source's names as labels: the taxonomy, then the user's renames and selection."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from leafcurate.converters.entries import Entry
from leafcurate.converters.source import Source, folders_of
from leafcurate.schemas.records import Stage
from leafcurate.schemas.settings import LabelRules
from leafcurate.schemas.stages import cut_stage, stage_named
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Resolved, Taxonomy, squash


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
        self._renames = {squash(name): target for name, target in rules.renames.items()}
        self._spellings = {squash(label): label for label in sorted(in_dataset, reverse=True)}
        self._unknown: dict[str, tuple[str, str]] = {}  # label, then a name and a file that have it
        self._uses: Counter[str] = Counter()
        self.used_renames: set[str] = set()
        self.assumed_crop: str | None = None  # set once a name has needed the source's crop
        names = {shape.name for entry in entries for shape in entry.shapes or []}
        names |= {entry.class_names[0] for entry in entries if entry.class_names and not entry.known_class_only}
        renamed = filter(None, (self._renames.get(squash(name), name) for name in names))
        self._source_crop = taxonomy.crop_in(source.name) or taxonomy.only_crop_fitting(renamed)

    def label(self, name: str, entry: Entry, uses: int = 1) -> Label:
        crop = self._crop_of(entry)
        if crop is None and self._source_crop and not entry.exported:
            crop = self._source_crop
            if self._resolve(name, crop) != self._resolve(name, None):
                self.assumed_crop = crop
        label, known = self._label(name, crop)
        if label.wanted and not known:
            self._unknown.setdefault(label.label, (name, entry.annotation_file or entry.path.rpartition("/")[0]))
            self._uses[label.label] += uses
        return label

    def class_of(self, entry: Entry) -> Label | None:
        """The label of a photo with no boxes: its deepest folder with a known name, or else its own folder."""
        crop = self._crop_of(entry) or self._source_crop
        known = [name for name in entry.class_names if squash(name) in self._renames or self._resolve(name, crop).known]
        names = known or ([] if entry.known_class_only else entry.class_names)
        return self.label(names[0], entry) if names else None

    def folder_stage(self, entry: Entry) -> Stage | None:
        crop = self._crop_of(entry) or self._source_crop
        for name in reversed([self._source.name, *folders_of(entry.path)]):
            resolved = self._resolve(name, crop)
            if stage := stage_named(name) or (resolved.stage if resolved.known else None):
                return stage
        return None

    def report_unknown(self) -> None:
        for label, (name, path) in self._unknown.items():
            hints = [f"nearest: {', '.join(nearest)}"] if (nearest := self._taxonomy.nearest(label)) else []
            hints += ["--crop names its crop"] if label.startswith(f"{UNKNOWN_CROP}/") else []
            action = f"kept as {label}" + (f" ({'; '.join(hints)})" if hints else "")
            self._source.report(
                "unknown_label", path, f"'{name}' ({self._uses[label]} uses) is not in the taxonomy", action
            )

    def _crop_of(self, entry: Entry) -> str | None:
        if self._rules.crop:
            return self._taxonomy.crop_named(self._rules.crop)
        return entry.crop or next(filter(None, map(self._crop_in, reversed(folders_of(entry.path)))), None)

    def _work_out(self, name: str, crop: str | None) -> tuple[Label, bool]:
        resolved, dropped = self._resolve(name, crop), False
        spellings = (name, cut_stage(name)[0] if resolved.stage else name, resolved.label)
        if key := next((key for key in map(squash, spellings) if key in self._renames), None):
            self.used_renames.add(key)
            if (target := self._renames[key]) is None:
                dropped = True
            else:
                own_crop = resolved.label.partition("/")[0]
                renamed = self._resolve(target, crop if own_crop == UNKNOWN_CROP else own_crop)
                resolved = Resolved(renamed.label, renamed.stage or resolved.stage, True)
        label = resolved.label if resolved.known else self._spellings.setdefault(squash(resolved.label), resolved.label)
        selected = not self._rules.only or any(fnmatchcase(label, pattern.lower()) for pattern in self._rules.only)
        return Label(label, resolved.stage, selected and not dropped), resolved.known
