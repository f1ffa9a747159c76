"""`audit`: what is wrong with a dataset or a source, found without writing to it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from leafcurate.curation.audit.leaks import LEAK_KINDS, Audit, AuditFinding, File, find_leaks
from leafcurate.curation.audit.quality import faults_of
from leafcurate.curation.dedupe.command import find_matches, needs_comparing
from leafcurate.curation.merge.command import MergeOptions
from leafcurate.curation.opening import open_data
from leafcurate.curation.resolve.edits import origins_in_force
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers

_BETWEEN_COPIES = ("label_conflict", "box_conflict")


class Audited(NamedTuple):
    """An audit, with the data that it was made of."""

    audit: Audit
    store: Store
    contents: Contents  # as stored, without what the audit's own comparisons found
    files: list[File]


@contextmanager
def audited(data: Path, workers: Workers) -> Iterator[Audited]:
    """The images can be read for as long as the context lasts."""
    with open_data(data, options=MergeOptions(workers=workers)) as (store, contents):
        stored, own = contents, store.root == data
        if own:
            # Listed before matching, which would mend the split in memory.
            files = _files_in_dataset(contents)
            if needs_comparing(store, contents):
                contents = store.read(stored.revision)
                find_matches(store, contents, workers, save_cache=False)
        else:
            files = [File(origin.path, origin.split, origin) for origin in contents.origins]
        yield Audited(_examine(store, contents, files, _tested(stored, files, own), workers), store, stored, files)


def _files_in_dataset(contents: Contents) -> list[File]:
    files = []
    for image_id, origins in origins_in_force(contents).items():
        image = contents.images[image_id]
        if image.in_use:
            files += [File(image.file or "", image.split_name, origin) for origin in origins if not origin.excluded]
    return files


def _tested(contents: Contents, files: list[File], own: bool) -> set[str]:
    """The paths of the test photos. Those of a dataset are the ones that its export would hold."""
    held_out = (file for file in files if file.split not in (None, "train", "val"))
    if own:
        return {file.path for file in held_out if contents.images[file.origin.image].trainable}
    return {file.path for file in held_out if contents.images[file.origin.image].readable}


def _examine(store: Store, contents: Contents, files: list[File], tested: set[str], workers: Workers) -> Audit:
    findings = [
        *find_leaks(contents, files),
        *_from_merging(contents, files),
        *_missing_classes(contents, files),
        *_poor_photos(store, contents, files, workers),
    ]
    findings.sort(key=lambda finding: (finding.kind not in LEAK_KINDS, finding.kind, finding.paths))
    split_of = {file.path: file.split for file in files}
    leaks = [finding for finding in findings if finding.kind in LEAK_KINDS]
    leaked = tested & {path for leak in leaks for path in leak.paths}
    return Audit(
        leakage=bool(leaks),
        files=len(split_of),
        parts=dict(Counter(filter(None, split_of.values()))),
        findings=findings,
        test_photos=len(tested),
        leaked_test_photos=len(leaked),
        leaked_test_share=len(leaked) / len(tested) if tested else None,
    )


def _from_merging(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    copies = defaultdict(set)
    for file in files:
        image = contents.images[file.origin.image]
        copies[image.duplicate_of or image.id].add(file.path)
    file_at = {(file.origin.source, file.origin.path): file for file in files}
    for finding in contents.findings:
        paths = [finding.path]
        named = file_at.get((finding.source, finding.path))
        if named:
            image = contents.images[named.origin.image]
            paths = sorted(copies[image.duplicate_of or image.id]) if finding.kind in _BETWEEN_COPIES else [named.path]
        message = f"line {finding.line}: {finding.cause}" if finding.line else finding.cause
        yield AuditFinding(finding.kind, paths, message)


def _missing_classes(contents: Contents, files: list[File]) -> Iterator[AuditFinding]:
    labels: dict[str, set[str]] = defaultdict(set)
    for file in files:
        if file.split:
            labels[file.split] |= file.origin.labels
    for label in sorted(set().union(*labels.values())):
        lacking = sorted(split for split in labels if label not in labels[split])
        if lacking:
            yield AuditFinding("missing_class", [], f"{label} is not in {' or '.join(lacking)}")


def _poor_photos(store: Store, contents: Contents, files: list[File], workers: Workers) -> Iterator[AuditFinding]:
    paths = defaultdict(set)
    for file in files:
        if contents.images[file.origin.image].readable and not (file.origin.parents or file.origin.copy_of):
            paths[file.origin.image].add(file.path)
    images = [contents.images[image_id] for image_id in paths]
    for image_id, faults in faults_of(store, images, workers, save_cache=False).items():
        yield from (AuditFinding(kind, sorted(paths[image_id]), message) for kind, message in faults.items())
