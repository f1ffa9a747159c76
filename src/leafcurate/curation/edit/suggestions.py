"""`relabel --suggest`: a map drawn from the evidence, for a person to read before using it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import permutations
from typing import NamedTuple

from leafcurate.curation.edit.relabel import SOURCE_SEPARATOR
from leafcurate.curation.resolve.conflicts.copies import SAME_OBJECT_IOU
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.store import Contents, Store
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Origin
from leafcurate.schemas.taxonomy import UNKNOWN_CROP, Taxonomy

_NEAR_RATIO = 0.85  # a slip of a letter or two in a name of ten; early and late blight have 0.67
_LEAST_PHOTOS = 2  # one photo is a mistake, and for review
_LEAST_SHARE = 0.8  # a wrong name list is wrong on nearly every photo, while people who disagree are wrong on some
_GRADE = re.compile(r"\d+|plus|minus|(?<![a-z])(?:[a-z]|[ivx]+)$")  # what tells `grade_1` from `grade_2`


class _Suggestion(NamedTuple):
    name: str
    target: str
    evidence: str


def suggest(store: Store) -> str:
    """The text of a YAML file for `relabel --map`, with the evidence above each line."""
    contents = store.read()
    known = set(Taxonomy(*contents.settings.taxonomies).labels)
    photos: dict[str, list[Origin]] = defaultdict(list)
    for image_id, origins in origins_in_force(contents).items():
        image = contents.images[image_id]
        if image.in_use:
            photos[image.duplicate_of or image_id] += [origin for origin in origins if not origin.excluded]
    counts = Counter(label for origins in photos.values() for label in set().union(*(o.labels for o in origins)))
    renames = {each.name: each for each in _near_names(counts, known)}
    suggestions = [*renames.values(), *_from_copies(contents, list(photos.values()), known, renames)]
    if not suggestions:
        lines = ["# Nothing to suggest: no two names are near, and no source disagrees with another throughout."]
    else:
        lines = ["# Delete the lines that you disagree with, then run: curate relabel DATASET --map THIS_FILE"]
    if not any(image.compared for image in contents.images.values()):
        lines.append("# Only identical files were compared. `curate dedupe` finds the other copies.")
    for name, target, evidence in suggestions:
        lines += ["", f"# {' '.join(evidence.split())}", f"{_quoted(name)}: {_quoted(target)}"]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"\w[\w/:-]*/\w+", text, re.ASCII) else json.dumps(text, ensure_ascii=False)


def _near_names(counts: Counter[str], known: set[str]) -> Iterator[_Suggestion]:
    """A label that is not in the taxonomy goes to the nearest that is, or else to a commoner one."""
    targets = sorted(known, key=lambda label: (-counts[label], label))
    for label in sorted(counts.keys() - known, key=lambda label: (-counts[label], label)):
        likeness = {target: _likeness(label, target) for target in targets}
        best = max(likeness.values(), default=0)
        nearest = [target for target in targets if likeness[target] == best]
        # `unknown/rust` may be any crop's, unless the dataset has only one of them.
        nearest = [target for target in nearest if counts[target]] or nearest
        if best >= _NEAR_RATIO and len(nearest) == 1:
            evidence = f"Near names: {counts[label]:,} photos have the first, and {counts[nearest[0]]:,} the second"
            yield _Suggestion(label, nearest[0], evidence)
        else:
            targets.append(label)


def _likeness(label: str, other: str) -> float:
    (crop, _, name), (other_crop, _, other_name) = label.partition("/"), other.partition("/")
    if crop not in (other_crop, UNKNOWN_CROP) or _GRADE.findall(name) != _GRADE.findall(other_name):
        return 0
    if sorted(name.split("_")) == sorted(other_name.split("_")):
        return 1
    return SequenceMatcher(None, name, other_name).ratio()


def _from_copies(
    contents: Contents, photos: list[list[Origin]], known: set[str], renames: dict[str, _Suggestion]
) -> Iterator[_Suggestion]:
    """Where one source's class is nearly always another class in a second source, one of them has the wrong name."""
    called: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)  # a source, its label, and another source
    for origins in photos:
        pairs = {
            (first.source, label, second.source, other_label)
            for first, second in permutations({origin.source: origin for origin in origins}.values(), 2)
            for label, other_label in _label_pairs(first, second)
        }
        for source, label, other, other_label in pairs:
            called[source, label, other][other_label] += 1
    steady = {}
    for key, other_labels in sorted(called.items()):
        [(other_label, count)] = other_labels.most_common(1)
        if other_label != key[1] and count >= max(_LEAST_PHOTOS, _LEAST_SHARE * other_labels.total()):
            steady[key] = other_label, count
    opponents = Counter(source for source, _ in {(source, other) for source, _, other in steady})
    arrival = {source: number for number, source in enumerate(contents.settings.sources)}

    def doubt(source: str, label: str) -> tuple[bool, int, int]:
        """Pixels do not say who is right. Doubt a strange name, then whoever disagrees with most, then the newer."""
        return label not in known, opponents[source], arrival[source]

    suggested = set()
    for (source, label, other), (other_label, count) in steady.items():
        target = renames[other_label].target if other_label in renames else other_label
        already = target == (renames[label].target if label in renames else label) or (source, label) in suggested
        if doubt(source, label) > doubt(other, other_label) and not already:
            suggested.add((source, label))
            total = called[source, label, other].total()
            evidence = (
                f"Copies: of {total:,} photos that are {label} in {source}, {count:,} are {other_label} in {other}"
            )
            yield _Suggestion(f"{source}{SOURCE_SEPARATOR}{label}", target, evidence)


def _label_pairs(first: Origin, second: Origin) -> Iterator[tuple[str, str]]:
    """What two copies call the same thing: the whole photo if each has one class, else each box of the same file."""
    if len(first.labels) == len(second.labels) == 1:
        yield min(first.labels), min(second.labels)
    elif first.image == second.image:
        ours, theirs = ([item.box for item in origin.objects] for origin in (first, second))
        for their_index, our_index in boxes.match_boxes(ours, theirs, SAME_OBJECT_IOU).items():
            yield first.objects[our_index].label, second.objects[their_index].label
