"""A view as a folder for the labelme program, and back."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from leafcurate.converters import labelme
from leafcurate.curation.export.rows import readable_name
from leafcurate.curation.resolve.edits import main_origin
from leafcurate.curation.store import Contents
from leafcurate.files.text import read_json, write_json
from leafcurate.parallel.progress import counting
from leafcurate.reviewing.states import TAGS, ImageState, Queue, initial_states, label_choices
from leafcurate.reviewing.viewable import viewable_paths
from leafcurate.reviewing.workspace import ReviewWorkspace, Session
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.records import STAGES, Object

log = logging.getLogger(__name__)

NAME = "labelme"
_SUGGESTIONS = "suggestions.list"  # not .json, which labelme would offer to open


def find_program() -> str:
    program = shutil.which(NAME, path=os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)]))
    if not program:
        raise CurateError(
            'the labelme program is not installed. In the leafcurate folder, run:\n  pip install ".[labelme]"'
        )
    return program


def write_folder(workspace: ReviewWorkspace, contents: Contents, queue: Queue) -> Session:
    """Copies, numbered in the view's order: labelme writes beside its photos, and lists them by name."""
    folder, origins, states = workspace.labelme_folder, contents.origins_by_image(), initial_states(contents)
    folder.mkdir()
    images = [contents.images[image_id] for image_id in queue.reasons]
    paths = viewable_paths(workspace.store, images, any_jpeg=False)
    files = {}
    with counting("Copying photos", len(images)) as advance:
        for rank, (image, path) in enumerate(zip(images, paths, strict=True), 1):
            stem = f"{rank:06}-{readable_name(main_origin(image, origins[image.id]).path)}"
            photo = stem + Path(path).suffix
            shutil.copyfile(path, folder / photo)
            document = labelme.document(photo, image.size, image.objects)
            document["flags"] = {tag: tag in states[image.id].tags for tag in TAGS}
            if queue.reasons[image.id]:
                # The flags are the one place where labelme shows a photo's text.
                document["flags"][f"({queue.reasons[image.id]})"] = False
            write_json(folder / f"{stem}.json", document, indent=2)
            files[f"{stem}.json"] = image.id
            advance(1)
    write_json(folder / _SUGGESTIONS, queue.boxes)
    return Session(editor=NAME, revision=contents.revision, files=files)


def run(program: str, workspace: ReviewWorkspace, contents: Contents) -> None:
    folder = workspace.labelme_folder.resolve()
    config = folder / "labelme.yaml"
    settings = {"labels": label_choices(contents), "label_flags": {".*": STAGES}}
    config.write_text(json.dumps(settings, ensure_ascii=False), "utf-8")
    command = [program, str(folder), "--config", str(config), "--logger-level", "error"]
    # Importing OpenCV can point Qt at OpenCV's own plug-ins, with which labelme cannot start.
    environment = {
        name: value for name, value in os.environ.items() if "cv2" not in value or not name.startswith("QT_")
    }
    status = subprocess.run(command, env=environment, check=False).returncode
    if status not in (0, -signal.SIGINT):
        log.warning(f"labelme ended with status {status}. What it saved is taken.")


def read_states(workspace: ReviewWorkspace, session: Session) -> dict[str, ImageState]:
    folder = workspace.labelme_folder
    suggestions = read_json(folder / _SUGGESTIONS, dict[str, list[Object]])
    states = {}
    for file, image_id in session.files.items():
        if (folder / file).exists():  # labelme's "Delete File" discards that photo's edits
            objects, flags = labelme.read_edited(folder / file)
            tags = {flag for flag in flags if not flag.startswith("(")}  # that one is the view's reason
            states[image_id] = ImageState(objects, tags, suggestions.get(image_id, []))
    return states
