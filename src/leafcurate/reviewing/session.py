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
    token: str = ""
    files: dict[str, str] = {}  # the image of each of labelme's files


class Desk:
    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.root / "review"
        self.file, self.labelme = self.folder / "session.json", self.folder / "labelme"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Other commands may go on changing the dataset; only a second review is kept out."""
        self.store.head()
        self.folder.mkdir(exist_ok=True)
        with take_lock(self.folder / ".lock", 0, FileError(self.store.root, "is open in another `curate review`")):
            yield

    def unfinished(self) -> Session | None:
        return read_json(self.file, Session) if self.file.exists() else None

    def begin(self, session: Session) -> None:
        write_json(self.file, session, whole=True)

    def end(self) -> None:
        self.file.unlink(missing_ok=True)
        shutil.rmtree(self.labelme, ignore_errors=True)
