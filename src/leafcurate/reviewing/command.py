"""`review`: pick up what an earlier one left, open an editor, and apply the edits."""

import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from leafcurate.curation.store import Contents, Store
from leafcurate.detectors.run_record import check_is_model
from leafcurate.reviewing import fiftyone_app, labelme_editor, model_views
from leafcurate.reviewing.applying import apply
from leafcurate.reviewing.fiftyone_database import connect
from leafcurate.reviewing.queues import ALL, QUICK, SLOW, VIEWS, Finder
from leafcurate.reviewing.session import Desk, Session
from leafcurate.reviewing.sheets import Queue, shown_images
from leafcurate.reviewing.slow_views import finding
from leafcurate.schemas.errors import CurateError, UsageError, require_extra
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.summary import Summary

EDITORS = ("fiftyone", "labelme")
_AUTOSAVE_SECONDS = 4  # the App saves every three


def review(
    dataset: AnyPath,
    editor: str = "fiftyone",
    *,
    view: str | None = None,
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
    if run:
        check_is_model(Path(run))
    finders: dict[str, Finder] = {"errors": partial(model_views.model_errors, Path(run))} if run else {}
    finders |= SLOW | ({"wrong": model_views.wrong_labels} if wrong_labels or view == "wrong" else {})
    view = view or ("errors" if run else ALL)
    desk = Desk(Store(Path(dataset)))
    with desk.locked():
        if unfinished := desk.unfinished():
            print("Picking up the edits of a review that did not end", file=sys.stderr)
            picked_up = _apply(desk, unfinished)
            if on_step:
                on_step(picked_up)
        desk.end()
        contents = desk.store.read()
        if not shown_images(contents):
            raise CurateError(f"{desk.store.root} has no image to review")
        if editor == labelme_editor.NAME:
            return _in_labelme(desk, contents, view, finders)
        return _in_fiftyone(desk, contents, view, finders, port, browser, while_open or _wait_for_user)


def _apply(desk: Desk, session: Session) -> Summary:
    if session.editor == labelme_editor.NAME:
        sheets = labelme_editor.read(desk, session)
    else:
        connect()
        from leafcurate.reviewing import fiftyone_copy

        sheets = fiftyone_copy.read(desk, session)
    summary = apply(desk.store, session.revision, sheets)
    desk.end()
    return summary


def _in_labelme(desk: Desk, contents: Contents, view: str, finders: dict[str, Finder]) -> Summary:
    program = labelme_editor.find_program()
    everything = Queue({image.id: "" for image in shown_images(contents)})
    queue = everything if view == ALL else (QUICK | finders)[view](desk.store, contents)
    queue = queue if view == "wrong" else Queue(queue.reasons)  # only those boxes are suggestions
    if not queue.reasons:
        return Summary(title=f"{desk.store.root} has no image in the view {view}")
    desk.begin(session := labelme_editor.lay_out(desk, contents, queue))
    print(f"Opening {len(queue.reasons):,} images in labelme. Close it to apply your edits.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        labelme_editor.run(program, desk, contents)
    return _apply(desk, session)


def _in_fiftyone(
    desk: Desk, contents: Contents, view: str, finders: dict[str, Finder], port: int | None, browser: bool,
    while_open: Callable[[str], object],
) -> Summary:  # fmt: skip
    require_extra("review", "fiftyone")
    port = fiftyone_app.free_port(port)
    with fiftyone_app.serving(port, desk.folder / "app.log") as wait_until_ready:
        connect()
        from leafcurate.reviewing.fiftyone_copy import Copy

        copy = Copy(desk.store, contents)
        desk.begin(session := copy.load({name: find(desk.store, contents) for name, find in QUICK.items()}))
        if view in finders:
            copy.add_view(view, finders.pop(view)(desk.store, contents))
        wait_until_ready()
        url = f"http://{fiftyone_app.ADDRESS}:{port}{copy.page(view)}"
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with finding(desk.store, contents, finders, copy.add_view), suppress(KeyboardInterrupt):
            while_open(url)
    summary = _apply(desk, session)
    copy.keep_if_untouched()
    return summary


def _wait_for_user(url: str) -> None:
    print(f"Review at {url}\nEdits are saved as you go. Press Enter or Ctrl-C here to apply them.", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        if not sys.stdin.readline():
            threading.Event().wait()  # with no keyboard, until Ctrl-C or a kill
    print("Waiting for the App's last save", file=sys.stderr)
    time.sleep(_AUTOSAVE_SECONDS)
