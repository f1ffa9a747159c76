"""Leaks that show only in the files as they were written.

The search for copies is approximate. A shrunk or re-encoded file has other keypoints than its original, and now and
then gives away a match that the dataset's own search missed. Those files are therefore compared once more.
"""

from collections.abc import Iterable
from pathlib import Path

from leafcurate.curation.dedupe.command import RULES, find_matches
from leafcurate.curation.export.images import Written
from leafcurate.curation.resolve.components import connected_groups
from leafcurate.curation.resolve.published import place_group
from leafcurate.curation.store import Contents, Store
from leafcurate.files.images import StoredFile
from leafcurate.parallel.pool import Workers
from leafcurate.schemas.records import SPLITS, Image, Origin, Split
from leafcurate.schemas.settings import Settings


class _Staged(Store):
    """Reads an export's files, and has the dataset's fingerprints for those that were copied byte for byte."""

    def __init__(self, store: Store, staging: Path) -> None:
        super().__init__(store.root)
        self._staging = staging

    def files_of(self, images: Iterable[Image]) -> list[StoredFile]:
        return [StoredFile(f"{self._staging}/{image.file}", image.size, image.plain) for image in images]


def leaking_photos(
    store: Store, contents: Contents, staging: Path, written: list[Written], splits: dict[str, Split], workers: Workers
) -> set[str]:
    """The photos that must be left out, because as written they match one in a more held-out split."""
    whole = [file for file in written if not file.window]
    if all(file.checksum == file.photo for file in whole) or len({splits[file.photo] for file in whole}) < 2:
        return set()
    photo_of = {file.checksum: file.photo for file in whole}
    links = [(file.photo, photo_of[file.checksum]) for file in whole if file.photo != photo_of[file.checksum]]
    staged = _as_contents(whole)
    find_matches(_Staged(store, staging), staged, workers, save_cache=False)
    links += [(photo_of[match.first], photo_of[match.second]) for match in staged.matches]
    links += [(match.first, match.second) for match in contents.matches]
    stated = {photo: (split,) for photo, split in splits.items()}
    leaking: set[str] = set()
    for linked in connected_groups(links):
        members = [contents.images[photo] for photo in linked if photo in splits]
        if members:
            leaking.update(image.id for image in place_group(members, stated)[1])
    return leaking


def _as_contents(files: list[Written]) -> Contents:
    images = {
        file.checksum: Image(
            id=file.checksum,
            file=file.path,
            width=file.size[0],
            height=file.size[1],
            plain=True,
            compared=file.checksum == file.photo,
        )
        for file in files
    }
    origins = [Origin(source="export", path=file.path, image=file.checksum) for file in files]
    return Contents(images, origins, [], [], [], Settings(dedupe_rules=RULES), 0)


def repeated_pieces(written: list[Written], splits: dict[str, Split]) -> set[str]:
    """The paths of tiles and crops with the very bytes of another, such as blank sky. The most held-out one stays."""
    pieces = [file for file in written if file.window]
    first_with: dict[str, Written] = {}
    repeated = set()
    for piece in sorted(pieces, key=lambda piece: -SPLITS.index(splits[piece.photo])):
        first = first_with.setdefault(piece.checksum, piece)
        if first is not piece and (splits[first.photo] != splits[piece.photo] or not piece.objects):
            repeated.add(piece.path)
    return repeated
