"""Sentences that several commands' summaries share."""

from collections import Counter
from pathlib import Path

from leafcurate.curation.resolve.fates import WHY_WAITING
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import Finding, Image


def title_for(done: str, root: Path, contents: Contents, changed: bool) -> str:
    return f"{done} {root} (revision {contents.revision})" if changed else f"{root} is unchanged"


def first_few(names: list[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def waiting_notes(images: list[Image]) -> list[str]:
    waiting = Counter(WHY_WAITING[image.annotation] for image in images if image.waiting)
    why = ", ".join(f"{count} {reason}" for reason, count in waiting.items())
    return [f"{waiting.total()} kept images wait for review and are not exported: {why}"] if waiting else []


def finding_notes(findings: list[Finding]) -> list[str]:
    """One example of each kind."""
    counts = Counter(finding.kind for finding in findings)
    examples = {finding.kind: finding for finding in reversed(findings)}
    notes = []
    for kind, count in counts.items():
        lead_in = f"{count} {kind}, such as" if count > 1 else f"1 {kind}:"
        notes.append(f"{lead_in} {examples[kind]}")
    if len(findings) > len(counts):
        notes.append("`curate list DATASET --findings` shows every finding")
    return notes
