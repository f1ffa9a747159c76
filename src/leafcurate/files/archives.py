"""Unpacking a source that comes as zip, tar or 7z, so that every member survives on any file system."""

import lzma
import os
import re
import shutil
import struct
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any, NamedTuple

from leafcurate.files.encodings import DEFAULT_DECODER, TextDecoder
from leafcurate.schemas.errors import FileError

ARCHIVE_SUFFIX = re.compile(r"\.(zip|7z|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
MAX_MEMBER_BYTES = 2 * 1024**3  # no larger image or annotation file would be read
_MAX_DEPTH = 100  # Python removes folders by recursion
_MAX_NAME_BYTES = 255  # of one file or folder, on the usual file systems
_MAX_WINDOWS_PATH = 247  # characters of a folder's whole path, unless the machine is set up for more
# Its forbidden characters, a dot or space that it would drop from a name's end, and the names of its devices.
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d) *([./]|$)', re.IGNORECASE
)
_PLAIN_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,8}$")
_SET_ASIDE = ".set-aside"
_ZIP_UTF_8_FLAG = 0x800
_ZIP_UNICODE_PATH = 0x7075


class Unpacked(NamedTuple):
    refused: dict[str, str]  # a member's name, and why
    set_aside: dict[str, str]  # a member that some file system could not hold under its name, and where it lies


class _Member(NamedTuple):
    name: str
    size: int
    regular: bool  # not a symbolic link or a device
    handle: Any  # what the archive's library knows it by


class _Archive(NamedTuple):
    members: list[_Member]
    extract: Callable[[dict[_Member, Path]], None]  # each into its file, whose folder exists


def unpack_archive(archive: Path, into: Path, decoder: TextDecoder = DEFAULT_DECODER) -> Unpacked:
    open_archive = {".zip": _open_zip, ".7z": _open_7z}.get(archive.suffix.lower(), _open_tar)
    try:
        with open_archive(archive, decoder) as opened:
            refusals = {member.name: _refusal(member) for member in opened.members}
            members = [member for member in opened.members if not _refusal(member)]
            size = sum(member.size for member in members)
            if size > shutil.disk_usage(into).free:
                raise FileError(archive, f"unpacks to {size / 1e9:.1f} GB, more than is free in {into.parent}")
            set_aside = _set_aside(members, into)
            targets = {member: Path(set_aside.get(member.name) or into / member.name) for member in members}
            for folder in {target.parent for target in targets.values()}:
                folder.mkdir(parents=True, exist_ok=True)
            opened.extract(targets)
    except (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, struct.error, EOFError, RuntimeError,
            ValueError, KeyError, OSError) as error:  # fmt: skip
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise FileError(archive, f"cannot be unpacked ({cause})") from error
    return Unpacked({name: cause for name, cause in refusals.items() if cause}, set_aside)


def _refusal(member: _Member) -> str | None:
    path = PureWindowsPath(member.name)
    if not member.regular or path.anchor or ".." in path.parts or not path.parts:
        return "an archive member that leaves the source"
    if member.size > MAX_MEMBER_BYTES:
        return "over the 2 GB limit for a file"
    if len(path.parts) > _MAX_DEPTH:
        return f"nested over {_MAX_DEPTH} folders deep"
    if any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in path.parts):
        return "its name is too long for a file"
    return None


def _set_aside(members: list[_Member], into: Path) -> dict[str, str]:
    """A file in a hidden folder for each name that Windows or macOS would refuse, or take for an earlier one."""
    places: dict[str, str] = {}
    taken = {_SET_ASIDE: ""}
    for number, member in enumerate(members):
        spellings = _spellings(member.name)
        clashes = any(taken.get(key, spelling) != spelling for key, spelling in spellings.items())
        if clashes or _NOT_ON_WINDOWS.search(member.name) or len(f"{into}/{member.name}") > _MAX_WINDOWS_PATH:
            suffix = _PLAIN_SUFFIX.search(member.name)
            places[member.name] = str(into / _SET_ASIDE / f"{number}{suffix[0] if suffix else ''}")
        else:
            taken.update(spellings)
    return places


def _spellings(name: str) -> dict[str, str]:
    """The path and its folders, each under what is left of it without case and accent coding."""
    folders = [name[: slash.end()] for slash in re.finditer("/", name)]
    # A folder keeps its slash in the spelling and not in the key, so that it clashes with a file of its name.
    return {unicodedata.normalize("NFC", path.rstrip("/")).casefold(): path for path in [*folders, name]}


def _copying(open_member: Callable[[Any], IO[bytes] | None]) -> Callable[[dict[_Member, Path]], None]:
    def extract(targets: dict[_Member, Path]) -> None:
        for member, target in targets.items():
            content = open_member(member.handle)
            assert content
            with content, target.open("wb") as file:
                shutil.copyfileobj(content, file)

    return extract


def _tidy(name: str) -> str:
    return str(PurePosixPath(name.replace("\\", "/")))


def _decoded(names: list[bytes], archive: Path, decoder: TextDecoder) -> dict[bytes, str]:
    """Names in an unstated encoding; Chinese Windows writes GBK. All together, they are better evidence of it."""
    try:
        return dict(zip(names, decoder.decode(b"\n".join(names), archive).split("\n"), strict=True))
    except (FileError, ValueError):
        return {name: name.decode("cp437") for name in names}  # zip's own encoding, which reads any bytes


@contextmanager
def _open_zip(archive: Path, decoder: TextDecoder) -> Iterator[_Archive]:
    with zipfile.ZipFile(archive) as opened:
        stated = {info: _stated_zip_name(info) for info in opened.infolist()}
        raw = {info: info.orig_filename.encode("cp437") for info, name in stated.items() if name is None}
        decoded = _decoded(list(raw.values()), archive, decoder)
        names = {info: name or decoded.get(raw.get(info, b""), "") for info, name in stated.items()}
        files = [info for info, name in names.items() if not name.endswith(("/", "\\"))]
        members = [_Member(_tidy(names[info]), info.file_size, True, info) for info in files]
        yield _Archive(members, _copying(opened.open))


def _stated_zip_name(info: zipfile.ZipInfo) -> str | None:
    """The name, if it is marked as UTF-8 or has a Unicode path field, which Python reads only from 3.12."""
    if info.flag_bits & _ZIP_UTF_8_FLAG:
        return info.orig_filename
    extra = info.extra
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        body, extra = extra[4 : 4 + length], extra[4 + length :]
        # The checksum is of the plain name: a tool that renames a member may leave the field behind.
        if kind == _ZIP_UNICODE_PATH and body[1:5] == struct.pack("<I", zlib.crc32(info.orig_filename.encode("cp437"))):
            return body[5:].decode() or None
    return None


@contextmanager
def _open_tar(archive: Path, decoder: TextDecoder) -> Iterator[_Archive]:
    with tarfile.open(archive, encoding="utf-8") as opened:
        raw = {info: info.name.encode(errors="surrogateescape") for info in opened if not info.isdir()}
        names = _decoded(list(raw.values()), archive, decoder)
        files = {_tidy(info.name): info for info in raw if info.isfile()}
        members = []
        for info, name in raw.items():
            # A hard link is how tar stores a file's second name.
            content = files.get(_tidy(info.linkname), info) if info.islnk() else info
            members.append(_Member(_tidy(names[name]), content.size, content.isfile(), content))
        yield _Archive(members, _copying(opened.extractfile))


@contextmanager
def _open_7z(archive: Path, decoder: TextDecoder) -> Iterator[_Archive]:
    import py7zr

    from leafcurate.files.seven_zip import FileWriters

    def extract(targets: dict[_Member, Path]) -> None:
        writers = FileWriters({member.name: target for member, target in targets.items()})
        opened.extract(targets={member.handle for member in targets}, factory=writers)

    try:
        with py7zr.SevenZipFile(archive) as opened:
            files = [info for info in opened.list() if not info.is_directory]
            members = [_Member(_tidy(f.filename), f.uncompressed, not f.is_symlink, f.filename) for f in files]
            yield _Archive(members, extract)
    except (py7zr.exceptions.ArchiveError, py7zr.exceptions.PasswordRequired) as error:
        raise FileError(archive, f"cannot be unpacked ({type(error).__name__})") from error
