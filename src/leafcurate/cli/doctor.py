"""The `doctor` command."""

from textwrap import indent

from typer import Exit

from leafcurate.cli.printing import COLUMN_GAP, aligned, plain


def doctor() -> None:
    """Check the installation, and say how to mend it. Exits 1 on a fault."""
    from leafcurate.installation.command import doctor

    checks = doctor()
    heads = aligned([[check.item, check.state] for check in checks], left_aligned=2)
    width = max(map(len, heads)) + len(COLUMN_GAP)
    for head, check in zip(heads, checks, strict=True):
        print(head.ljust(width) + plain(check.found))
        if check.remedy:
            print(indent(plain(check.remedy), " " * width))
    raise Exit(int(any(check.state == "fault" for check in checks)))
