"""What the user has changed in an earlier export, which exporting again would erase."""

import posixpath
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from leafcurate.converters.manifest import MANIFEST, UNFINISHED, Manifest
from leafcurate.converters.source import stem_of
from leafcurate.curation.export.credits import CARD
from leafcurate.curation.export.folder import files_in, moved_files
from leafcurate.curation.export.layouts import write_annotations
from leafcurate.curation.export.rows import with_stages_as_classes
from leafcurate.curation.merge.command import MergeOptions
from leafcurate.curation.opening import merged
from leafcurate.curation.store import Contents, Store
from leafcurate.files.content_id import content_id
from leafcurate.files.shell import command_line
from leafcurate.files.text import read_json
from leafcurate.parallel.pool import Workers
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.records import SPLITS, Origin

_FILES_NAMED = 20


def check_no_edit_is_lost(out: Path, store: Store, contents: Contents, workers: Workers) -> None:
    if not (out / MANIFEST).is_file() or (out / UNFINISHED).exists():
        return  # an export that was cut short had already passed this check
    try:
        edits = edits_in(out, read_json(out / MANIFEST, Manifest))
    except FileError as error:
        cause = f"{error.cause}. Without it, the export's files cannot be told from yours: choose a new folder"
        raise FileError(error.file, cause) from error
    if not edits or (CARD not in edits and _is_merged(out, contents, workers)):
        return
    lines = [f"  {file} ({what})" for file, what in sorted(edits.items())]
    if len(lines) > _FILES_NAMED:
        lines[_FILES_NAMED:] = [f"  and {len(lines) - _FILES_NAMED:,} more"]
    commands = [command_line("curate", "merge", out, "--into", store.root)]
    if contents.settings.split:  # a file that the export re-encoded comes back as a newcomer
        commands.append(command_line("curate", "split", store.root))
    lines += [
        f"To keep edited labels, run `{'` and `'.join(commands)}`, then export again.",
        "To discard the edits, export with --overwrite. To leave them where they are, export to a new folder.",
    ]
    raise FileError(out, "\n".join(["has been edited since it was exported, so nothing was written:", *lines]))


def edits_in(out: Path, manifest: Manifest) -> dict[str, str]:
    """Each edited file, and what happened to it. Files that the user or a trainer added are no edits: they stay."""
    present = set(files_in(out))
    checksums = dict(zip(manifest.files, manifest.checksums, strict=False)) or _checksums_written_again(manifest)
    edits = {file: "changed" for file in present & checksums.keys() if checksum_of(out, file) != checksums[file]}
    moved = moved_files(set(manifest.files), present)
    edits |= {file: f"moved to {posixpath.dirname(place) or '.'}" for file, place in moved.items()}
    # Without its label file an image reads as empty, so deleting one is an edit. Clearing out a whole folder is not.
    images = {image.path for image in manifest.images}
    stems = {stem_of(file) for file in images & present}
    folders = {posixpath.dirname(file) for file in present}
    for file in checksums.keys() - present - images - moved.keys():
        if stem_of(file) in stems and posixpath.dirname(file) in folders:
            edits[file] = "deleted"
    return edits


def checksum_of(folder: Path, file: str) -> str:
    with open(f"{folder}/{file}", "rb", buffering=0) as opened:  # noqa: PTH123  (pathlib costs more than the hash)
        return content_id(opened.read())


def _checksums_written_again(manifest: Manifest) -> dict[str, str]:
    """A manifest without checksums still holds all that its annotation files were written from."""
    rows = with_stages_as_classes(manifest.images) if manifest.stage_classes else manifest.images
    if any(posixpath.dirname(row.path) != f"images/{row.split}" for row in rows):
        raise FileError(MANIFEST, "names images outside the export's own folders")
    with TemporaryDirectory() as name:
        folder = Path(name)
        for split in SPLITS:
            (folder / "images" / split).mkdir(parents=True)
        write_annotations(folder, manifest.format, manifest.classes, rows)
        return {file: checksum_of(folder, file) for file in files_in(folder)}


def _is_merged(out: Path, contents: Contents, workers: Workers) -> bool:
    """Whether the dataset holds every annotation that merging the folder now would give it."""
    held = _statements(origin for origin in contents.origins if origin.upstream_id)
    if not held:
        return False
    try:
        with merged(out, None, MergeOptions(workers=workers)) as (_, now):
            return _statements(now.origins) <= held
    except CurateError:
        return False


def _statements(origins: Iterable[Origin]) -> set[tuple[object, ...]]:
    return {
        (
            origin.image,
            origin.split,
            origin.annotation,
            origin.image_label,
            tuple((item.label, item.stage, item.box, str(item.polygon)) for item in origin.objects),
        )
        for origin in origins
    }
