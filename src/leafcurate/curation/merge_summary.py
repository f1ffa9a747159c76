"""The table that ends a merge. Each file is counted in exactly one of the columns from `kept` to `unreadable`."""

from collections import Counter
from pathlib import Path

from leafcurate.curation.settle import REPLACED
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Finding, Image
from leafcurate.schemas.summary import Summary

_COLUMNS = ("files", "kept", "duplicate", "excluded", "unreadable", "boxes", "auto", "staged")
WHY_WAITING = {"unlabelled": "unlabelled", "incomplete": "lost a box", "conflict": "with copies that disagree"}


def summarise(root: Path, contents: Contents, names: list[str], notes: list[str], changed: bool) -> Summary:
    rows = {name: Counter[str]() for name in names}
    origins = [origin for origin in contents.origins if origin.source in rows and origin.excluded != REPLACED]
    seen = {origin.image for origin in contents.origins if origin.source not in rows and not origin.excluded}
    reasons = Counter[str]()
    for origin in sorted(origins, key=lambda origin: names.index(origin.source)):
        image, row = contents.images[origin.image], rows[origin.source]
        row["files"] += 1
        if not image.readable:
            row["unreadable"] += 1
        elif origin.excluded or not image.in_use:
            row["excluded"] += 1
            reasons[origin.excluded or image.reason or ""] += 1
        else:
            row["duplicate" if image.id in seen else image.status] += 1
            seen.add(image.id)
            row["boxes"] += len(origin.objects)
            row["auto"] += sum(item.provenance == "auto" for item in origin.objects)
            row["staged"] += sum(item.stage is not None for item in origin.objects)
    if len(rows) > 1:
        rows["(all)"] = sum(rows.values(), Counter())
    notes = [*notes, *(f"{count} excluded: {reason}" for reason, count in reasons.items())]
    notes += waiting_notes(list(contents.images.values()))
    notes += finding_notes([finding for finding in contents.findings if finding.source in names])
    return Summary(
        title=title_for("Merged into", root, contents, changed),
        table={name: {column: row[column] for column in _COLUMNS} for name, row in rows.items()},
        notes=notes,
        next_command=["curate", "dedupe", str(root)],
    )


def title_for(done: str, root: Path, contents: Contents, changed: bool) -> str:
    return f"{done} {root} (revision {contents.revision})" if changed else f"{root} is unchanged"


def waiting_notes(images: list[Image]) -> list[str]:
    waiting = Counter(WHY_WAITING[image.annotation] for image in images if image.waiting)
    why = ", ".join(f"{count} {reason}" for reason, count in waiting.items())
    return [f"{waiting.total()} kept images wait for review and are not exported: {why}"] if waiting else []


def finding_notes(findings: list[Finding]) -> list[str]:
    """One example of each kind."""
    counts = Counter(finding.kind for finding in findings)
    examples = {finding.kind: finding for finding in reversed(findings)}
    notes = [f"{count} {kind}{', such as' if count > 1 else ':'} {examples[kind]}" for kind, count in counts.items()]
    return [*notes, "`curate list DATASET --findings` shows every finding"] if len(findings) > len(counts) else notes
