"""Unpacking a source that comes as zip, tar or 7z."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from leafcurate.files.text import decode
from leafcurate.schemas.errors import FileError

ARCHIVE_SUFFIX = re.compile(r"\.(zip|7z|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


def unpack(archive: Path, into: Path) -> list[str]:
    """Unpack the plain files, and return the names of members that were refused for leaving the folder."""
    try:
        return {".zip": _unzip, ".7z": _un7z}.get(archive.suffix.lower(), _untar)(archive, into)
    except (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, RuntimeError) as error:
        raise FileError(archive, f"cannot be unpacked ({str(error).splitlines()[0]})") from error


def _leaves(name: str) -> bool:
    path = PureWindowsPath(name)
    return bool(path.anchor) or ".." in path.parts


def _check_room(archive: Path, into: Path, size: int) -> None:
    if size > shutil.disk_usage(into).free:
        raise FileError(archive, f"unpacks to {size / 1e9:.1f} GB, more than is free in {into.parent}")


def _unzip(archive: Path, into: Path) -> list[str]:
    with zipfile.ZipFile(archive) as opened:
        members = [member for member in opened.infolist() if not _leaves(member.filename)]
        _check_room(archive, into, sum(member.file_size for member in members))
        for member in members:
            if not member.flag_bits & 0x800:  # the name's encoding is unstated; Chinese Windows writes GBK
                member.filename = decode(member.filename.encode("cp437")) or member.filename
            member.filename = member.filename.replace("\\", "/")
        opened.extractall(into, members)
        return list(filter(_leaves, opened.namelist()))


def _untar(archive: Path, into: Path) -> list[str]:
    with tarfile.open(archive) as opened:
        files = [member for member in opened if not member.isdir()]
        # A hard link is how tar stores a file's second name.
        safe = [m for m in files if (m.isfile() or m.islnk()) and not _leaves(m.name) and not _leaves(m.linkname)]
        _check_room(archive, into, sum(member.size for member in safe))
        opened.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        opened.extractall(into, safe)
        return sorted({member.name for member in files} - {member.name for member in safe})


def _un7z(archive: Path, into: Path) -> list[str]:
    import py7zr

    try:
        with py7zr.SevenZipFile(archive) as opened:
            files = [member for member in opened.list() if not member.is_directory]
            refused = [member.filename for member in files if member.is_symlink or _leaves(member.filename)]
            _check_room(archive, into, sum(member.uncompressed for member in files))
            safe = {member.filename for member in files}.difference(refused)
            opened.extract(into, safe if refused else None)
            return refused
    except (py7zr.exceptions.ArchiveError, py7zr.exceptions.PasswordRequired) as error:
        raise FileError(archive, f"cannot be unpacked ({type(error).__name__})") from error
