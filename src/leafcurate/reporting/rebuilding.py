"""The pipeline file that makes a dataset, its split and its exports again from the sources.

It repeats the changes in their order, because a split places newcomers around the images that are there already.
"""

import hashlib
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from msgspec.structs import asdict

from leafcurate.curation.store import Contents, Revision, Store
from leafcurate.files.atomic import write_atomically
from leafcurate.reporting.recording import ExportRecord, change_number, recorded_exports, relative_path
from leafcurate.schemas.errors import FileError, blaming
from leafcurate.schemas.settings import Settings
from leafcurate.schemas.steps import InputFile, Step

_HEADER = "# Written by `curate report`. `curate run` on this file makes the dataset again.\n"


class Rebuild(NamedTuple):
    path: Path
    text: str
    files: dict[Path, bytes]  # the maps, recipes and tables that it names
    caveats: list[str]

    def write(self) -> None:
        with blaming(self.path):
            for path, data in {**self.files, self.path: self.text.encode()}.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, data)


def pipeline_file_for(page: Path) -> Path:
    path = page.with_name(f"{page.stem.removesuffix('-report')}-rebuild.yaml")
    if path.exists() and not path.read_bytes().startswith(_HEADER.rstrip().encode()):
        raise FileError(path, "was not written by `curate report`, which would replace it: move it, or use --out")
    return path


def history_in_force(store: Store, contents: Contents) -> list[Revision]:
    """The changes that no `undo` has reversed, oldest first."""
    changes, revision = [], store.revision(contents.revision)
    while revision.undoes_to is not None:
        changes.append(store.revision(change_number(revision)))
        revision = store.revision(revision.undoes_to)
    return changes[::-1]


def split_checksum(contents: Contents) -> str:
    """The same for two datasets whose exports have the same images, in the same splits, with the same boxes."""
    digest = hashlib.sha256()
    for image_id, image in sorted(contents.images.items()):
        if image.trainable:
            boxes = [(item.label, item.stage, [round(edge) for edge in item.box]) for item in image.objects]
            digest.update(repr((image_id, image.split, image.fold, image.val_fold, boxes)).encode())
    return digest.hexdigest()[:12]


def plan_rebuild(store: Store, history: list[Revision], path: Path) -> Rebuild:
    writer, exports, caveats = _StepWriter(store.root, path), _exports_to_repeat(store.root, history), []
    for revision in history:
        steps = [revision.step] if revision.step else _steps_from_settings(revision)
        if not steps:
            caveats.append(
                f"Revision {revision.number} ({revision.command}) is not repeated: no pipeline step does it."
            )
        elif not revision.step:
            caveats.append("Some changes predate the recording of options, so the file has them as far as is known.")
        elif revision.step.verb == "label":
            caveats.append("`label` may give other boxes on another machine, so the checksum may differ.")
        for step in steps:
            writer.add(step)
        for export in exports:
            if export.change == revision.number:
                writer.add_export(export)
    if writer.missing:
        caveats.append(f"Not found where they were merged from: {', '.join(writer.missing)}. Mend their paths.")
    if caveats:
        caveats.append("To share exactly this data, share the dataset's folder or an export.")
    document = {"dataset": f"{store.root.resolve().name}-rebuilt", "steps": writer.steps}
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    return Rebuild(path, _HEADER + text, writer.files, list(dict.fromkeys(caveats)))


def _exports_to_repeat(root: Path, history: list[Revision]) -> list[ExportRecord]:
    """Those made of contents still in the history, and in any case one of the present contents."""
    numbers = [revision.number for revision in history]
    exports = [export for export in recorded_exports(root) if export.change in numbers]
    if history and not any(export.change == numbers[-1] for export in exports):
        plan = history[-1].settings.split
        options = {"format": "yolo", "fold": 1} if plan and plan.folds else {"format": "yolo"}
        exports.append(ExportRecord(numbers[-1], f"{root.resolve().name}-export", options))
    return exports


class _StepWriter:
    """Steps as a pipeline file at `path` has them, with paths relative to it."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path = root, path
        self.steps: list[dict[str, Any]] = []
        self.files: dict[Path, bytes] = {}
        self.missing: list[str] = []
        self._outs: set[str] = set()

    def add(self, step: Step) -> None:
        options: dict[str, Any] = {"sources": list(map(self._from_dataset, step.sources))} if step.sources else {}
        for file in step.files:
            if file.key == "sensors":  # the one key that takes several files
                options.setdefault(file.key, []).append(self._place(file))
            else:
                options[file.key] = self._place(file)
        self.steps.append({step.verb: options | step.options})

    def add_export(self, export: ExportRecord) -> None:
        out = f"{Path(export.out).name}-rebuilt"
        if out in self._outs or Path(export.out).name == self.root.resolve().name:
            out += f"-{len(self.steps)}"
        self._outs.add(out)
        self.steps.append({"export": {"out": self._as_written(out)} | export.options})

    def _place(self, file: InputFile) -> str:
        if file.data is None:
            return self._from_dataset(file.path)
        # A folder for each, as two may share a name, and recipes and findings go by their file's name.
        copy = Path(self.path.stem, str(len(self.files) + 1), Path(file.path).name)
        self.files[self.path.parent / copy] = file.data
        return self._as_written(copy.as_posix())

    def _from_dataset(self, recorded: str) -> str:
        path = Path(os.path.normpath(self.root.absolute() / recorded))
        written = self._as_written(relative_path(path, self.path.parent.resolve()))
        if not path.exists() and written not in self.missing:
            self.missing.append(written)
        return written

    @staticmethod
    def _as_written(path: str) -> str:
        return f"./{path}" if path.startswith("~") else path  # or it would mean a home folder


def _steps_from_settings(revision: Revision) -> list[Step]:
    """For a revision of format 1 or 2, which has only its command's name and the settings that it left."""
    settings = revision.settings
    match revision.command.partition(" "):
        case "merge", _, names:
            return [_merge_from_settings(name, settings) for name in shlex.split(names)]
        case "dedupe", _, _:
            return [Step("dedupe")]
        case "split", _, _ if settings.split:
            plan = asdict(settings.split)
            return [Step("split", {key: value for key, value in plan.items() if value or key == "seed"})]
        case "augment", _, _ if settings.recipe:
            recipe = yaml.safe_dump(settings.recipe).encode()
            return [Step("augment", files=[InputFile("recipe", f"{settings.recipe['name']}.yaml", recipe)])]
        case "augment", _, _:
            return [Step("augment", {"recipe": "none"})]
    return []


def _merge_from_settings(name: str, settings: Settings) -> Step:
    """Only the names of its files are known, so they are looked for beside the dataset."""
    rules, facts = settings.sources[name], settings.facts[name]
    options: dict[str, Any] = {key: value for key, value in (("crop", rules.crop), ("only", rules.only)) if value}
    files = []
    for option, values in facts.options.items():
        key = option.removeprefix("--")
        if key in ("map", "taxonomy", "sensors"):
            files += [InputFile(key, f"../{value}") for value in values]
        else:
            options[key] = values[0]
    return Step("merge", {"name": name} | options, [f"../{facts.location}"], files)
