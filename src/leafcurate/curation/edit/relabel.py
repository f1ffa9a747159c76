"""`relabel`: rename, merge or drop classes, across the dataset or in one source."""

import re
from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from leafcurate.converters.label_map import read_label_map
from leafcurate.curation.edit.changes import Before, finish
from leafcurate.curation.resolve.edits import DROPPED, origins_in_force, relabelled
from leafcurate.curation.resolve.lesions import LESION_SUFFIX
from leafcurate.curation.resolve.precedence import best_origin
from leafcurate.curation.store import Contents, Store
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.names import name_key
from leafcurate.schemas.records import Exclusion, Origin
from leafcurate.schemas.settings import Relabelling
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

SOURCE_SEPARATOR = ":"  # `batch2:tomato/healthy` is that label in that source alone
_FULL_LABEL = re.compile(r"\w+/\w+")


def relabel(store: Store, label_map: Path) -> Summary:
    names = read_label_map(label_map)
    with store.locked():
        contents = store.read()
        before, origins = Before.of(contents), origins_in_force(contents)
        reader = _MapReader(contents, origins)
        for name, target in names.items():
            reader.add(label_map, name, target)
        reader.spare_lesion_classes()
        step = reader.relabelling
        if step.renames or step.renames_by_source:
            _relabel_reviews(contents, origins, step)
            contents.settings.relabellings.append(step)
        summary = finish(store, contents, before, ["relabel", "--map", label_map.name])
    summary.notes[:0] = reader.notes
    return summary


class _MapReader:
    """Turns a map's names, in any spelling, into the dataset's labels."""

    def __init__(self, contents: Contents, origins: dict[str, list[Origin]]) -> None:
        self._taxonomy = Taxonomy(*contents.settings.taxonomies)
        self._sources = contents.settings.sources
        self._labels_in: dict[str, set[str]] = defaultdict(set)
        for own_origins in origins.values():
            for origin in own_origins:
                self._labels_in[origin.source] |= origin.labels
        in_force = {item.label for image in contents.images.values() for item in image.objects}
        self._labels = in_force.union(*self._labels_in.values())
        # A map may be used twice, or be written for several datasets. Any other name is a slip of the pen.
        self._real_labels = self._labels.union(
            self._taxonomy.labels, *(step.renames for step in contents.settings.relabellings)
        )
        self._real_labels.update(label for origin in contents.origins for label in origin.labels)
        self.relabelling = Relabelling(sources=sorted(self._sources))
        self.notes: list[str] = []

    def add(self, file: Path, name: str, target: str | None) -> None:
        source, _, bare_name = name.rpartition(SOURCE_SEPARATOR)
        if source in self._sources:
            labels = self._labels_named(bare_name.strip(), self._labels_in[source])
        elif source and self._labels_named(bare_name.strip(), self._labels):
            raise FileError(file, f"there is no source '{source}'. The sources are: {', '.join(self._sources)}")
        else:
            source, bare_name, labels = "", name, self._labels_named(name, self._labels)
        if not labels and self._labels_named(bare_name, self._real_labels):
            self.notes.append(f"'{name}' has no images here, so that line does nothing")
        elif not labels:
            nearest = get_close_matches(bare_name, self._labels, 1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"Its classes are: {', '.join(sorted(self._labels))}"
            raise FileError(file, f"the dataset has no class '{name}'. {hint}")
        for label in labels:
            new = target and self._label_for(target, label)
            if new != label:
                step = self.relabelling
                renames = step.renames_by_source.setdefault(source, {}) if source else step.renames
                if renames.setdefault(label, new) != new:
                    raise FileError(file, f"{label} is mapped twice, to different labels")

    def spare_lesion_classes(self) -> None:
        """A class of lesions that was parted from a class of leaves does not follow it."""
        renames = self.relabelling.renames
        for label in {label + LESION_SUFFIX for label in renames} & self._labels:
            renames.setdefault(label, label)

    def _labels_named(self, name: str, labels: Collection[str]) -> list[str]:
        """A name without a crop, such as `rust`, names that class of every crop."""
        if name in labels:
            return [name]
        spelled = [label for label in labels if name_key(label) == name_key(name)]
        crops = {label.partition("/")[0] for label in labels}
        return sorted(spelled or {self._resolved(name, crop) for crop in crops}.intersection(labels))

    def _label_for(self, target: str, old: str) -> str:
        if _FULL_LABEL.fullmatch(target) and target == target.lower():
            return target
        same = [label for label in sorted(self._labels) if name_key(label) == name_key(target)]
        return same[0] if same else self._resolved(target, old.partition("/")[0])

    def _resolved(self, name: str, crop: str) -> str:
        resolved = self._taxonomy.resolve(name, None if crop == UNKNOWN_CROP else crop)
        # A stage in the name stays in the label: a relabelling sets no stages.
        return f"{resolved.label}_{resolved.stage}" if resolved.stage else resolved.label


def _relabel_reviews(contents: Contents, origins: dict[str, list[Origin]], step: Relabelling) -> None:
    """A class that a person chose follows a renaming of the class, but not the mending of one source's names."""
    for review in contents.reviews:
        if not review.objects or review.image not in origins:
            continue
        of_source = step.renames | step.renames_by_source.get(best_origin(origins[review.image]).source, {})
        objects = []
        for item in review.objects:
            objects += relabelled([item], step.renames if item.provenance == "review" else of_source)
        if objects:
            review.objects = objects
        else:  # with no box left, it would pass for empty
            contents.exclusions.append(Exclusion(DROPPED, review.image, revision=contents.revision))
        review.replaces = relabelled(review.replaces, of_source) or review.replaces
