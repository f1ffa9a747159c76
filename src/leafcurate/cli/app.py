"""The `curate` command."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from leafcurate.cli import (
    audit,
    curation,
    describing,
    doctor,
    editing,
    history,
    labelling,
    listing,
    merge,
    models,
    review,
    training,
)
from leafcurate.cli.arguments import command_arguments
from leafcurate.cli.printing import plain, show_log_messages
from leafcurate.parallel.process import claim_process
from leafcurate.parallel.progress import show_progress
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.telemetry import TELEMETRY_OFF

app = typer.Typer(
    help="Merge, deduplicate, split, augment and export plant-disease images, and train detectors on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich's help takes longer to load than all the rest
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    merge.merge,
    curation.dedupe,
    describing.stats,
    describing.show,
    editing.exclude,
    editing.include,
    editing.relabel,
    curation.split,
    labelling.label,
    curation.augment,
    review.review,
    curation.export,
    training.train,
    models.eval,
    models.predict,
    models.monitor,
    models.compress,
    audit.audit,
    describing.report,
    listing.list_images,
    history.log,
    history.undo,
    training.run,
    training.demo,
    doctor.doctor,
):
    app.command(command.__name__.removesuffix("_images"))(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"leafcurate {version('leafcurate')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _set_up_process() -> None:
    """The library leaves its host's process alone. This process is ours."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Chinese name on a console that has no Chinese
    for name, value in TELEMETRY_OFF.items():
        os.environ.setdefault(name, value)
    claim_process()
    show_progress()
    show_log_messages()


def main() -> None:
    _set_up_process()
    try:
        app(command_arguments(), prog_name="curate")
    except CurateError as error:
        _fail(error, status=2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, status=1)
    finally:
        gc.freeze()  # or Python searches every loaded module for cycles before it exits


def _fail(message: object, status: int) -> None:
    print(f"Error: {plain(message)}", file=sys.stderr)
    sys.exit(status)
