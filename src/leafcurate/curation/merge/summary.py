"""The table that ends a merge. Each file is counted in exactly one of the columns from `kept` to `unreadable`."""

from collections import Counter
from pathlib import Path

from leafcurate.curation.notes import finding_notes, title_for, waiting_notes
from leafcurate.curation.store import Contents
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.summary import Summary

_COLUMNS = ("files", "kept", "duplicate", "excluded", "unreadable", "boxes", "auto", "staged")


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
