"""Finding the photo that an annotation belongs to. Where two photos fit equally, neither is chosen."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from urllib.parse import unquote

from leafcurate.converters.source import Source, folders_of, split_named, split_of, stem_of
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import Split

# Folders that part images from labels, and say nothing of which photo it is.
PLAIN_FOLDERS = {"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "labels", "label", "annotations",
                 "annotation", "ann", "json", "jsons", "xml", "xmls", "txt", "labeltxt", "图片", "标注"}  # fmt: skip


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


@lru_cache(4096)
def _mirror(folder: str) -> tuple[str, ...]:
    return tuple(_key(name) for name in folder.split("/") if name and squash(name) not in PLAIN_FOLDERS)


@lru_cache(64)
def _split_of_file(file: str) -> Split | None:
    return split_named(stem_of(file)) or split_of(file)


def _upload_name(name: str) -> str:
    return re.sub(r"[^-\w.]", "", _key(name).replace(" ", "_"))


def _only(candidates: list[str]) -> str | None:
    return candidates[0] if len(candidates) == 1 else None


def _narrowed(candidates: list[str], *preferences: Callable[[str], bool]) -> list[str]:
    for prefers in preferences:
        if len(candidates) > 1:
            candidates = list(filter(prefers, candidates)) or candidates
    return candidates


class ImageFinder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._found: dict[tuple[str, str, Split | None], str | None] = {}
        self._by_upload_name: dict[str, list[str]] = defaultdict(list)
        self._paths = set(source.images)
        self._folders = {posixpath.dirname(path) for path in source.images}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
        for path in source.images:
            folder, name = posixpath.split(path)
            for key in (_key(name), _key(stem_of(name))):
                self._by_name[key].append(path)
                self._by_place[_mirror(folder), key].append(path)

    def pair_sidecars(self, stated_names: Mapping[str, str], embedding: Collection[str] = ()) -> dict[str, str]:
        """The photo of each one-photo annotation file, by the surest evidence first.

        `stated_names` maps each file to the image name written in it. A file in `embedding` holds its own image, and
        is paired with itself when no photo is surely its own. Files left without a photo are reported.
        """
        pairs: dict[str, str] = {}
        rules: list[Callable[[str, str], str | None]] = [
            self._by_own_stem,
            self.named,
            lambda file, _: file if file in embedding else None,
            lambda file, _: self.named(file, stem_of(file)),
        ]
        for rule in rules:
            taken = set(pairs.values())
            found = {file: rule(file, name) for file, name in stated_names.items() if file not in pairs}
            claims = Counter(found.values())
            pairs |= {file: path for file, path in found.items() if path and claims[path] == 1 and path not in taken}
        for file in stated_names:
            self._source.read_files.add(file)
            if file not in pairs:
                self.report_missing(file, stated_names[file] or stem_of(file))
        return pairs

    def named(self, file: str, stated: str, split: Split | None = None) -> str | None:
        """The photo that an annotation file names, by a path that may come from another machine."""
        stated = stated.strip().replace("\\", "/")
        folder, name = posixpath.dirname(file), posixpath.basename(stated)
        beside = posixpath.normpath(posixpath.join(folder, stated))
        if beside in self._paths:
            return beside
        file_split = _split_of_file(file)
        candidates = [
            path
            for path in self._first_known((name, unquote(name), stem_of(name)))
            if file_split is None or split_of(path) in (file_split, None)
        ]
        if folder in self._folders:
            # A file among its photos does not reach into a sister folder for a namesake.
            candidates = [path for path in candidates if path.startswith(posixpath.join(folder, ""))]
        if len(candidates) < 2:
            return _only(candidates)
        tails = ["/".join(stated.split("/")[-count:]) for count in range(1, stated.count("/") + 2)]
        return _only(
            _narrowed(
                candidates,
                *(lambda path, tail=tail: f"/{path}".endswith(f"/{tail}") for tail in tails),
                lambda path: split_of(path) == (split or file_split),
                lambda path: _mirror(posixpath.dirname(path)) == _mirror(folder),
                lambda path: folders_of(path)[:1] == folders_of(file)[:1],
            )
        )

    def find(self, file: str, stated: str, line: int | None = None, split: Split | None = None) -> str | None:
        """As `named`, and a photo that is missing is reported once. `split` tells namesakes apart."""
        if (file, stated, split) not in self._found:
            path = self.named(file, stated, split)
            if path is None:
                self.report_missing(file, stated, line)
            self._found[file, stated, split] = path
        return self._found[file, stated, split]

    def has_namesake(self, stated: str) -> bool:
        name = posixpath.basename(stated.strip().replace("\\", "/"))
        return bool(self._first_known((name, unquote(name), stem_of(name))))

    def uploaded_as(self, name: str) -> str | None:
        """The one photo that a web tool would rename so, with `_` for a space and no other punctuation."""
        if not self._by_upload_name:
            for path in self._source.images:
                self._by_upload_name[_upload_name(posixpath.basename(path))].append(path)
        return _only(self._by_upload_name.get(_upload_name(name), []))

    def report_missing(self, file: str, stated: str, line: int | None = None) -> None:
        name = posixpath.basename(stated.replace("\\", "/"))
        rivals = self._first_known((name, stem_of(name)))
        cause = f"image '{stated}' is not in the source"
        if rivals:
            cause = f"cannot tell that '{stated}' means {' or '.join(rivals[:3])}"
        self._source.report("missing_image", file, cause, "its boxes are not imported", line)

    def _first_known(self, names: Iterable[str]) -> list[str]:
        return next(filter(None, (self._by_name.get(_key(name)) for name in names)), [])

    def _by_own_stem(self, file: str, stated: str) -> str | None:
        folder, stem = posixpath.dirname(file), stem_of(file)
        return _only(
            _narrowed(
                self._by_place.get((_mirror(folder), _key(stem)), []),
                lambda path: posixpath.dirname(path) == folder,
                lambda path: stem_of(path) == stem,
                lambda path: _key(posixpath.basename(path)) == _key(posixpath.basename(stated.replace("\\", "/"))),
            )
        )
