"""The page that describes a dataset, or anyone's folder: what is in it, what is not, and whether it leaks."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from leafcurate.curation.audit.command import Audited, audited
from leafcurate.curation.audit.leaks import LEAK_KINDS, Audit
from leafcurate.curation.export.credits import UNSTATED, credits_by_source
from leafcurate.curation.store import Store, is_dataset
from leafcurate.files.shell import command_line
from leafcurate.parallel.pool import Workers
from leafcurate.reporting import rebuilding
from leafcurate.reporting.galleries import Galleries
from leafcurate.reporting.pages import check_page_name, write_page
from leafcurate.reporting.photos import Selection, select
from leafcurate.reporting.stats.command import Stats, stats_of
from leafcurate.reporting.stats.tables import fate_name
from leafcurate.schemas.summary import Summary


class Report(NamedTuple):
    audit: Audit
    rebuild: rebuilding.Rebuild | None


def report(store: Store, out: Path | None, workers: Workers) -> Summary:
    store.head()  # refuses anything but a dataset
    page = out or Path(f"{store.root.resolve().name}-report.html")
    audit, rebuild = write_report(store.root, page, workers)
    assert rebuild
    command = command_line("curate", "run", rebuild.path)
    notes = [f"Leak check: {audit.verdict}", f"`{command}` makes the dataset again from its sources"]
    return Summary(title=f"Wrote {page}", notes=[*notes, *rebuild.caveats])


def write_report(data: Path, page: Path, workers: Workers) -> Report:
    """A dataset is described as it would be exported; other data, as it was published."""
    check_page_name(page)
    pipeline_file = rebuilding.pipeline_file_for(page) if is_dataset(data) else None
    with audited(data, workers) as found:
        selection = select(data, found.store, found.contents, None, None)
        stats = stats_of(selection, workers)
        history = rebuilding.history_in_force(found.store, found.contents) if pipeline_file else []
        rebuild = rebuilding.plan_rebuild(found.store, history, pipeline_file) if pipeline_file else None
        write_page(
            page,
            "report.html",
            title=selection.name,
            version=version("leafcurate"),
            stats=stats,
            tables=stats.tables(),
            headline=_headline(stats),
            audit=found.audit,
            credits=_credits(selection),
            unstated=UNSTATED,
            left_out=_reasons(stats, ("duplicate", "excluded", "unreadable")),
            waiting=_reasons(stats, ("waiting",)),
            findings=_findings(found, selection),
            galleries=Galleries(selection, found),
            needs_dedupe=selection.is_dataset and not any(i.compared for i in found.contents.images.values()),
            rebuild=rebuild,
            checksum=rebuilding.split_checksum(found.contents),
            history=[[revision.number, revision.time[:10], revision.command] for revision in history],
            commands=_commands_for(selection.name),
        )
    if rebuild:
        rebuild.write()
    return Report(found.audit, rebuild)


def _headline(stats: Stats) -> dict[str, int]:
    files = sum(count.files for source in stats.sources for count in source.files)
    images = "images to export" if stats.revision else "labelled images"
    return {
        "image files read": files,
        images: sum(stats.totals.images.values()),
        "boxes on them": sum(stats.totals.boxes.values()),
        "classes": len(stats.classes),
    }


def _credits(selection: Selection) -> list[list[str]]:
    return [
        [" / ".join(filter(None, (source, credit.source))), credit.authors or UNSTATED, credit.licence or UNSTATED]
        for source, credits in credits_by_source(selection.contents).items()
        for credit in credits
    ]


def _reasons(stats: Stats, fates: tuple[str, ...]) -> list[list[Any]]:
    reasons = Counter[tuple[str, str]]()
    for source in stats.sources:
        for count in source.files:
            if fate_name(count) in fates:
                reasons[fate_name(count), count.reason or "cannot be decoded"] += count.files
    return [[fate, reason, files] for (fate, reason), files in sorted(reasons.items())]


def _findings(found: Audited, selection: Selection) -> list[list[Any]]:
    """Each kind, with its first example. A dataset's files go by the names that they had in their sources."""
    names = {file.path: str(file.origin.place) for file in found.files} if selection.is_dataset else {}
    rows: dict[str, list[Any]] = {}
    for finding in found.audit.findings:
        if finding.kind not in (*LEAK_KINDS, "duplicate"):
            example = ": ".join([*(names.get(path, path) for path in finding.paths[:1]), finding.message])
            row = rows.setdefault(finding.kind, [finding.kind.replace("_", " "), example, 0])
            row[-1] += 1
    return list(rows.values())


def _commands_for(name: str) -> list[str]:
    """The first makes the dataset that the others use."""
    source = f"./{name}" if name.startswith("-") else name
    dataset = f"{source}-clean"
    commands = [["merge", source, "--into", dataset], ["split", dataset], ["export", dataset, f"{dataset}-export"]]
    return [command_line("curate", *command) for command in commands]
