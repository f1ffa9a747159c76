"""A review's folder in the dataset. While it names a session, an editor may hold edits that are not applied."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from leafcurate.curation.store import Store
from leafcurate.curation.store.locks import take_lock
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError


class Session(Struct, kw_only=True):
    editor: str
    revision: int  # what the editor was given
    name: str = ""  # of FiftyOne's copy
    token: str = ""  # tells that copy from one of the same name in another MongoDB
    chosen: set[str] | None = None  # the images in that copy, if it has not all of them
    files: dict[str, str] = {}  # the image of each of labelme's files


class ReviewWorkspace:
    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.root / "review"
        self.session_file, self.labelme_folder = self.folder / "session.json", self.folder / "labelme"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Other commands may go on changing the dataset; only a second review is kept out."""
        self.store.head()
        self.folder.mkdir(exist_ok=True)
        with take_lock(self.folder / ".lock", 0, FileError(self.store.root, "is open in another `curate review`")):
            yield

    def unfinished(self) -> Session | None:
        return read_json(self.session_file, Session) if self.session_file.exists() else None

    def begin(self, session: Session) -> None:
        write_json(self.session_file, session, whole=True)

    def end(self) -> None:
        self.session_file.unlink(missing_ok=True)
        shutil.rmtree(self.labelme_folder, ignore_errors=True)
