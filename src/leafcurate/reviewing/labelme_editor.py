"""A view as a folder for the labelme program, and back."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from leafcurate.converters import labelme
from leafcurate.curation.examples.copies import CopyTask
from leafcurate.curation.examples.splits import example_of
from leafcurate.curation.export.command import readable_name
from leafcurate.curation.export.images import write_images
from leafcurate.curation.store import Contents
from leafcurate.files.text import read_json, write_json
from leafcurate.parallel.pool import map_shards
from leafcurate.reviewing.session import Desk, Session
from leafcurate.reviewing.sheets import DECISIONS, Queue, Sheet, label_choices, sheets_of
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.records import STAGES, Object

NAME = "labelme"
_SUGGESTIONS = "suggestions.list"  # not .json, which labelme would offer to open


def find_program() -> str:
    program = shutil.which(NAME, path=os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)]))
    if not program:
        raise CurateError(
            'the labelme program is not installed. In the leafcurate folder, run:\n  pip install ".[labelme]"'
        )
    return program


def lay_out(desk: Desk, contents: Contents, queue: Queue) -> Session:
    """Copies, numbered in the view's order: labelme writes beside its photos, and lists them by name."""
    desk.labelme.mkdir()
    origins, root, sheets = contents.origins_by_image(), desk.store.root.resolve(), sheets_of(contents)
    orders = [
        CopyTask(
            example_of(root, contents.images[key], origins[key]), f"{rank:06}-{readable_name(origins[key][0].path)}", 0
        )
        for rank, key in enumerate(queue.reasons, 1)
    ]
    files = {}
    for photo in map_shards(
        partial(write_images, desk.labelme.resolve(), None, Path(), None), orders, "Copying photos"
    ):
        document = labelme.document(photo.path, photo.size, photo.objects)
        document["flags"] = {decision: decision in sheets[photo.id].decisions for decision in DECISIONS}
        if reason := queue.reasons[photo.id]:
            document["flags"][f"({reason})"] = False  # the flags are the one place where labelme shows a photo's text
        file = Path(photo.path).with_suffix(".json").name
        write_json(desk.labelme / file, document, indent=2)
        files[file] = photo.id
    write_json(desk.labelme / _SUGGESTIONS, queue.boxes)
    return Session(editor=NAME, revision=contents.revision, files=files)


def run(program: str, desk: Desk, contents: Contents) -> None:
    config = desk.labelme / "labelme.yaml"
    config.write_text(
        json.dumps({"labels": label_choices(contents), "label_flags": {".*": STAGES}}, ensure_ascii=False), "utf-8"
    )
    command = [program, str(desk.labelme.resolve()), "--config", str(config.resolve()), "--logger-level", "error"]
    # Importing OpenCV can point Qt at OpenCV's own plug-ins, with which labelme cannot start.
    environment = {
        name: value for name, value in os.environ.items() if "cv2" not in value or not name.startswith("QT_")
    }
    if (status := subprocess.run(command, env=environment, check=False).returncode) not in (0, -2):
        print(f"Warning: labelme ended with status {status}. What it saved is taken.", file=sys.stderr)


def read(desk: Desk, session: Session) -> dict[str, Sheet]:
    suggestions = read_json(desk.labelme / _SUGGESTIONS, dict[str, list[Object]])
    sheets = {}
    for file, image_id in session.files.items():
        if (desk.labelme / file).exists():  # labelme's "Delete File" discards that photo's edits
            objects, flags = labelme.read_edited(desk.labelme / file)
            sheets[image_id] = Sheet(objects, flags & set(DECISIONS), suggestions.get(image_id, []))
    return sheets
