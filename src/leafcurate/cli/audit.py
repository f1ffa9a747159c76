"""The `audit` command."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import leafcurate
from leafcurate.cli.options import Ray, Workers
from leafcurate.cli.printing import plain, print_json_lines
from leafcurate.files.shell import command_line

if TYPE_CHECKING:
    from leafcurate.curation.audit.leaks import Audit

_EXAMPLES = 3


def audit(
    data: Annotated[Path, Argument(metavar="DATA", help="A dataset, an export, or anything that merge reads.")],
    json: Annotated[bool, Option("--json", help="One JSON object, with every finding.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the page of `curate report`.")] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Find leaks, conflicts and bad files. Exits 1 on leakage."""
    with redirect_stdout(sys.stderr):  # Ray may print a warning at any time, which would spoil the JSON
        result = leafcurate.audit(data, html=html, workers=workers, ray=ray)
    if json:
        print_json_lines([result])
    else:
        _print(data, result)
    raise Exit(int(result.leakage))


def _print(data: Path, result: "Audit") -> None:
    splits = "".join(f", {count:,} in {split}" for split, count in result.parts.items())
    print(plain(f"{data}: {result.verdict} ({result.files:,} images{splits})"))
    if result.leaked_test_photos:
        leaked = f"{result.leaked_test_photos:,} of {result.test_photos:,}"
        print(f"{leaked} test photos leak ({result.leaked_test_share:.1%})")
    counts = Counter(finding.kind for finding in result.findings)
    for kind, count in counts.items():
        print(f"\n{count:,} {kind}")
        for finding in [finding for finding in result.findings if finding.kind == kind][:_EXAMPLES]:
            lines = [f"  {finding.message}", *finding.paths[:_EXAMPLES]]
            if len(finding.paths) > _EXAMPLES:
                lines.append(f"and {len(finding.paths) - _EXAMPLES} more")
            print(plain("\n    ".join(lines)))
    if max(counts.values(), default=0) > _EXAMPLES:
        print("\n--json lists every finding.")
    if result.leakage:
        print(plain(_advice(data)))


def _advice(data: Path) -> str:
    from leafcurate.curation.store import is_dataset

    if is_dataset(data):
        return f"`{command_line('curate', 'split', data)}` moves what leaks into one split."
    merge = command_line("curate", "merge", data, "--into", "DATASET")
    return f"`{merge}`, then `curate split DATASET`, makes a split without leaks."
