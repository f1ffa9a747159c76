"""`review`: pick up what an earlier one left, open an editor, and apply the edits."""

import logging
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leafcurate.curation.store import Contents, Store
from leafcurate.detectors.run_record import check_is_model
from leafcurate.parallel.process import ctrl_c_handler
from leafcurate.reviewing import labelme_editor, model_views
from leafcurate.reviewing.applying import apply
from leafcurate.reviewing.conflicts import conflict_sets
from leafcurate.reviewing.fiftyone_editor import app, notebook
from leafcurate.reviewing.fiftyone_editor.database import connect
from leafcurate.reviewing.fiftyone_editor.slow_views import adding_in_background
from leafcurate.reviewing.queues import ALL, QUICK, SLOW, VIEWS, Finder
from leafcurate.reviewing.states import Queue, reviewable_images
from leafcurate.reviewing.workspace import ReviewWorkspace, Session
from leafcurate.schemas.errors import CurateError, UsageError, require_extra
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.summary import Summary

log = logging.getLogger(__name__)

EDITORS = ("fiftyone", "labelme")


@dataclass
class _Review:
    workspace: ReviewWorkspace
    contents: Contents
    chosen: set[str] | None  # by `where`
    view: str  # the one to open at
    slow_finders: dict[str, Finder]

    def queue(self, find: Finder) -> Queue:
        queue = find(self.workspace.store, self.contents)
        return queue if self.chosen is None else queue.among(self.chosen)


def review(
    dataset: AnyPath,
    editor: str = "fiftyone",
    *,
    view: str | None = None,
    where: str | None = None,
    run: AnyPath | None = None,
    port: int | None = None,
    browser: bool = True,
    wrong_labels: bool = True,
    while_open: Callable[[str], object] | None = None,
    on_step: Callable[[Summary], None] | None = None,
) -> Summary:
    """Edit in FiftyOne until Enter is pressed or `while_open(url)` returns, or in labelme until it is closed."""
    if editor not in EDITORS:
        raise UsageError(f"cannot review with '{editor}': use {' or '.join(EDITORS)}")
    if view not in (None, ALL, *VIEWS) or (view == "errors" and not run):
        raise UsageError(f"view '{view}' must be one of {ALL}, {', '.join(VIEWS)}; errors needs --run")
    finders: dict[str, Finder] = {}
    if run:
        check_is_model(Path(run))
        finders["errors"] = partial(model_views.model_errors, Path(run))
    finders |= SLOW
    if wrong_labels or view == "wrong":
        finders["wrong"] = model_views.wrong_labels
    view = view or ("errors" if run else ALL)

    workspace = ReviewWorkspace(Store(Path(dataset)))
    with workspace.locked():
        unfinished = workspace.unfinished()
        if unfinished:
            log.info("Picking up the edits of a review that did not end")
            picked_up = _apply_session(workspace, unfinished)
            if on_step:
                on_step(picked_up)
        workspace.end()
        contents = workspace.store.read()
        if not reviewable_images(contents):
            raise CurateError(f"{workspace.store.root} has no image to review")
        job = _Review(workspace, contents, _choose(contents, where), view, finders)
        if editor == labelme_editor.NAME:
            return _in_labelme(job)
        return _in_fiftyone(job, port, browser, while_open)


def _choose(contents: Contents, where: str | None) -> set[str] | None:
    """The images that meet the condition. A conflict cannot be judged from one side, so its copies come along."""
    if where is None:
        return None
    from leafcurate.curation.resolve.selection import chosen_ids

    chosen = chosen_ids(contents, where) & {image.id for image in reviewable_images(contents)}
    if not chosen:
        raise CurateError(f"no image that can be reviewed meets the condition {where}")
    for images in conflict_sets(contents):
        if any(image.id in chosen for image in images):
            chosen.update(image.id for image in images)
    return chosen


def _apply_session(workspace: ReviewWorkspace, session: Session) -> Summary:
    if session.editor == labelme_editor.NAME:
        states = labelme_editor.read_states(workspace, session)
    else:
        connect()
        from leafcurate.reviewing.fiftyone_editor.copy import read_states

        states = read_states(workspace, session)
    summary = apply(workspace.store, session.revision, states)
    workspace.end()
    return summary


def _every_image(_: Store, contents: Contents) -> Queue:
    return Queue({image.id: "" for image in reviewable_images(contents)})


def _in_labelme(job: _Review) -> Summary:
    program, workspace = labelme_editor.find_program(), job.workspace
    finders: dict[str, Finder] = {ALL: _every_image, **QUICK, **job.slow_finders}
    queue = job.queue(finders[job.view])
    if job.view != "wrong":
        queue = Queue(queue.reasons)  # only that view's boxes are suggestions
    if not queue.reasons:
        return Summary(title=f"{workspace.store.root} has no image in the view {job.view}")
    session = labelme_editor.write_folder(workspace, job.contents, queue)
    workspace.begin(session)
    log.info(f"Opening {len(queue.reasons):,} images in labelme. Close it to apply your edits.")
    with suppress(KeyboardInterrupt), ctrl_c_handler(signal.default_int_handler):
        labelme_editor.run(program, workspace, job.contents)
    return _apply_session(workspace, session)


def _in_fiftyone(job: _Review, port: int | None, browser: bool, while_open: Callable[[str], object] | None) -> Summary:
    require_extra("review", "fiftyone")
    workspace, finders, port = job.workspace, dict(job.slow_finders), app.free_port(port)
    in_cell = browser and notebook.in_notebook()
    with app.serving(port, workspace.folder / "app.log") as wait_until_ready:
        connect()
        from leafcurate.reviewing.fiftyone_editor.copy import FiftyOneCopy

        copy = FiftyOneCopy(workspace, job.contents, job.chosen)
        session = copy.load({name: job.queue(find) for name, find in QUICK.items()})
        workspace.begin(session)
        if job.view in finders:
            copy.add_view(job.view, job.queue(finders.pop(job.view)))
        wait_until_ready()
        url = f"http://{app.ADDRESS}:{port}{copy.page(job.view)}"
        shown = notebook.shown_in_cell(copy.view(job.view), port) if in_cell else nullcontext()
        if browser and not in_cell:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        slow_views = adding_in_background(workspace.store, job.contents, job.chosen, finders, copy.add_view)
        wait = while_open or (_wait_in_cell if in_cell else _wait_for_user)
        with shown, slow_views, suppress(KeyboardInterrupt):
            wait(url)
    summary = _apply_session(workspace, session)
    copy.keep_if_untouched()
    return summary


def _wait_in_cell(_: str) -> None:
    with suppress(NotImplementedError):  # a notebook that is run as a batch has nobody to ask
        input("Edits are saved as you go. Press Enter here, or stop the cell, to apply them.")


def _wait_for_user(url: str) -> None:
    # A program that has not set up logging shows only warnings, and its user must still learn what it waits for.
    level = logging.INFO if log.isEnabledFor(logging.INFO) else logging.WARNING
    # polars has the system resume a read after Ctrl-C, so that Python never hears of it. Setting a handler undoes that.
    with suppress(KeyboardInterrupt), ctrl_c_handler(signal.default_int_handler):
        log.log(level, f"Review at {url}\nEdits are saved as you go. Press Enter or Ctrl-C here to apply them.")
        if not sys.stdin.readline():
            while True:  # with no keyboard, until Ctrl-C or a kill. On Windows, Ctrl-C ends a sleep but no other wait
                time.sleep(60)
