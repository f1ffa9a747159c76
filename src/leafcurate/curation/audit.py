"""`audit`: what is wrong with a dataset or a source, found without writing to it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from leafcurate.curation.dataset import AnyPath, Dataset
from leafcurate.curation.dedupe import find_matches, uncompared
from leafcurate.curation.leaks import LEAK_KINDS, Audit, AuditFinding, File, find_leaks
from leafcurate.curation.merge import MergeOptions
from leafcurate.curation.pool import Workers, choose_workers
from leafcurate.curation.quality import faults_of
from leafcurate.curation.scratch import open_data
from leafcurate.curation.store import Contents, Store


def audit(
    data: Dataset | AnyPath, *, html: AnyPath | None = None, workers: int | None = None, ray: str | None = None
) -> Audit:
    """Check a dataset, an export, or anything that `merge` reads. `html` also writes the page of `report`."""
    opened = data if isinstance(data, Dataset) else Dataset(data)
    path, pool = opened.path, choose_workers(workers or opened.workers, ray or opened.ray)
    if html:
        from leafcurate.curation.pages import check_page_name
        from leafcurate.curation.report import write_report

        check_page_name(Path(html))
    with open_data(path, options=MergeOptions(workers=pool)) as (store, contents):
        if store.root == path:
            images = contents.images  # before matching, which would mend the split in memory
            files = [
                File(i.file or "", i.part, origin) for origin in contents.origins if (i := images[origin.image]).in_use
            ]
            stored = store.read(contents.revision) if html and uncompared(contents) else contents
            find_matches(store, contents, pool, save_cache=False)
        else:
            stored, files = contents, [File(origin.path, origin.split, origin) for origin in contents.origins]
        found = _examine(store, contents, files, pool)
        if html:
            write_report(Path(html), path, store, stored, files, found)
    return found


def _examine(store: Store, contents: Contents, files: list[File], workers: Workers) -> Audit:
    findings = [
        *find_leaks(contents, files),
        *_from_merging(contents, files),
        *_missing_classes(contents, files),
        *_poor_photos(store, contents, files, workers),
    ]
    findings.sort(key=lambda finding: (finding.kind not in LEAK_KINDS, finding.kind, finding.paths))
    part_of = {file.path: file.part for file in files}
    parts = Counter(filter(None, part_of.values()))
    return Audit(any(finding.kind in LEAK_KINDS for finding in findings), len(part_of), dict(parts), findings)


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


def _poor_photos(store: Store, contents: Contents, files: list[File], workers: Workers) -> Iterator[AuditFinding]:
    paths = defaultdict(set)
    for file in files:
        if contents.images[file.origin.image].readable and not (file.origin.parents or file.origin.copy_of):
            paths[file.origin.image].add(file.path)
    images = [contents.images[image_id] for image_id in paths]
    for image_id, faults in faults_of(store, images, workers, save_cache=False).items():
        yield from (AuditFinding(kind, sorted(paths[image_id]), message) for kind, message in faults.items())
