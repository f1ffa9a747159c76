"""What a merge tells the user. Each file is counted in exactly one of the columns from `kept` to `unreadable`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from leafcurate.converters.sensor_columns import SUBJECTS, column_name
from leafcurate.converters.sensor_table import SensorTable
from leafcurate.curation.notes import finding_notes, title_for, waiting_notes
from leafcurate.curation.resolve.fates import fates_of
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Origin
from leafcurate.schemas.summary import Summary

_COLUMNS = ("files", "kept", "duplicate", "excluded", "unreadable", "boxes", "auto", "staged")
_URGENT = ("unread_labels", "held_back")  # the merge did not give what the user came for
_MOST_URGENT_NOTES = 5


def summarise(root: Path, contents: Contents, names: list[str], notes: list[str], changed: bool) -> Summary:
    rows = {name: Counter[str]() for name in names}
    reasons = Counter[str]()
    for origin, _, status, reason in fates_of(contents):
        if origin.source not in rows:
            continue
        row = rows[origin.source]
        row["files"] += 1
        row[status] += 1
        if status == "excluded":
            reasons[reason or ""] += 1
        elif status != "unreadable":
            for item in origin.objects:
                row["boxes"] += 1
                row["auto"] += item.provenance in ("auto", "model")
                row["staged"] += item.stage is not None
    if len(rows) > 1:
        rows["(all)"] = sum(rows.values(), Counter())
    findings = [finding for finding in contents.findings if finding.source in names]
    urgent = [finding for kind in _URGENT for finding in findings if finding.kind == kind][:_MOST_URGENT_NOTES]
    return Summary(
        title=title_for("Merged into", root, contents, changed),
        table={name: {column: row[column] for column in _COLUMNS} for name, row in rows.items()},
        notes=[
            *map(str, urgent),
            *notes,
            *(f"{count:,} excluded: {reason}" for reason, count in reasons.items()),
            *waiting_notes(list(contents.images.values())),
            *finding_notes([finding for finding in findings if finding not in urgent]),
        ],
        next_command=["curate", "dedupe", str(root)],
    )


def source_note(
    name: str, formats: list[str], changes: Counter[str] | None, origins: list[Origin], assumed_crop: str | None
) -> str:
    """`changes` is None for a new source."""
    facts = [f"read as {' and '.join(formats)}"]
    if changes is not None:
        facts.append(", ".join(f"{count} {change}" for change, count in changes.items()) or "unchanged")
    originals = (origin for origin in origins if origin.setting and not origin.excluded and not origin.copy_of)
    settings = Counter({origin.image: origin.setting for origin in originals}.values())
    if settings:
        facts.append(" and ".join(f"{count:,} {setting}" for setting, count in settings.most_common()) + " photos")
    corrected = sum(origin.corrected for origin in origins)
    if corrected:
        facts.append(f"{corrected} corrected since their export")
    if assumed_crop:
        facts.append(f"names without a crop taken as {assumed_crop} (--crop overrides)")
    return f"{name}: {'; '.join(facts)}"


def namesake_note(name: str, namesake: str) -> str:
    return (
        f"{name} is a new source: {namesake} came from another place, or held other photos. "
        f"If it is {namesake}, moved and edited, run `curate undo` and merge it with --name"
    )


def encoding_notes(guesses: Mapping[str, str]) -> list[str]:
    files = defaultdict(list)
    for file, encoding in guesses.items():
        files[encoding].append(file)
    notes = []
    for encoding, names in files.items():
        which = names[0] if len(names) == 1 else f"{len(names)} files, such as {names[0]}"
        notes.append(f"{which}: the encoding was guessed to be {encoding} (--encoding overrides)")
    return notes


def columns_note(table: SensorTable) -> str:
    became = {
        "model inputs": table.reading_names,
        "group keys": [name for name in table.key_names if name in SUBJECTS],
        "kept, but given to no model without --model-input": [name for name in table.key_names if name not in SUBJECTS],
    }
    return f"{table.name}: " + "; ".join(f"{role}: {', '.join(names)}" for role, names in became.items() if names)


def unknown_input_notes(model_inputs: Sequence[str], tables: Sequence[SensorTable]) -> list[str]:
    read = {name for table in tables for name in table.reading_names}
    unknown = [name for name in model_inputs if column_name(name) not in read]
    return [f"--model-input columns that no --sensors table has: {', '.join(unknown)}"] if unknown else []
