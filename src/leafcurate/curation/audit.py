"""`audit`: what is wrong with a dataset or a source, found without writing to it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from leafcurate.curation.dataset import AnyPath, Dataset
from leafcurate.curation.dedupe import find_matches
from leafcurate.curation.leaks import AuditFinding, File, find_leaks
from leafcurate.curation.pool import map_shards
from leafcurate.curation.quality import TINY_SIDE, measure_files
from leafcurate.curation.scratch import merged_and_matched
from leafcurate.curation.store import Contents, Store, is_dataset
from leafcurate.schemas.errors import FileError

_LEAK_KINDS = ("leak", "same_subject")


class Audit(Struct):
    leakage: bool
    files: int
    parts: dict[str, int]  # how many files each part of the split has
    findings: list[AuditFinding]


def audit(data: Dataset | AnyPath, *, workers: int | None = None) -> Audit:
    """Check a dataset, an export, or anything that `merge` reads, for leaks, conflicts and bad files."""
    path = data.path if isinstance(data, Dataset) else Path(data)
    if not path.exists():
        raise FileError(path, "no such dataset, folder or archive")
    if not is_dataset(path):
        with merged_and_matched(path, None, workers) as (store, contents):
            files = [File(origin.path, origin.split, origin) for origin in contents.origins]
            return _examine(store, contents, files, workers)
    store = Store(path)
    contents, files = store.read(), []
    for origin in contents.origins:  # before matching, which would mend the split in memory
        if (image := contents.images[origin.image]).in_use:
            files.append(File(image.file or "", image.part, origin))
    find_matches(store, contents, workers, save_cache=False)
    return _examine(store, contents, files, workers)


def _examine(store: Store, contents: Contents, files: list[File], workers: int | None) -> Audit:
    findings = [
        *find_leaks(contents, files),
        *_from_merging(contents, files),
        *_missing_classes(contents, files),
        *_poor_photos(store, contents, files, workers),
    ]
    findings.sort(key=lambda finding: (finding.kind not in _LEAK_KINDS, finding.kind, finding.paths))
    part_of = {file.path: file.part for file in files}
    parts = Counter(filter(None, part_of.values()))
    return Audit(any(finding.kind in _LEAK_KINDS for finding in findings), len(part_of), dict(parts), findings)


def _from_merging(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    copies = defaultdict(set)
    for file in files:
        image = contents.images[file.origin.image]
        copies[image.duplicate_of or image.id].add(file.path)
    file_at = {(file.origin.source, file.origin.path): file for file in files}
    for finding in contents.findings:
        paths = [finding.path]
        if named := file_at.get((finding.source, finding.path)):
            image = contents.images[named.origin.image]
            paths = sorted(copies[image.duplicate_of or image.id]) if finding.kind == "label_conflict" else [named.path]
        yield AuditFinding(finding.kind, paths, (f"line {finding.line}: " if finding.line else "") + finding.cause)


def _missing_classes(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    labels: dict[str, set[str]] = defaultdict(set)
    for file in files:
        if file.part:
            labels[file.part] |= file.origin.labels
    for label in sorted(set().union(*labels.values())):
        if lacking := sorted(part for part in labels if label not in labels[part]):
            yield AuditFinding("missing_class", [], f"{label} is not in {' or '.join(lacking)}")


def _poor_photos(store: Store, contents: Contents, files: list[File], workers: int | None) -> Iterator[AuditFinding]:
    paths = defaultdict(set)
    for file in files:
        if contents.images[file.origin.image].readable and not (file.origin.parents or file.origin.copy_of):
            paths[file.origin.image].add(file.path)
    images = [contents.images[image_id] for image_id in paths]
    qualities = map_shards(measure_files, store.files_of(images), "Checking photos", workers)
    for image, quality in zip(images, qualities, strict=True):
        tiny = {"tiny": f"is only {image.width}×{image.height}"} if min(image.size) < TINY_SIDE else {}
        for kind, message in (quality.faults | tiny).items():
            yield AuditFinding(kind, sorted(paths[image.id]), message)
