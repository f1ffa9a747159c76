"""py7zr writes a member under another name only through these classes. It loads slowly, so they stand apart."""

from pathlib import Path

from py7zr.io import NullIO, Py7zIO, WriterFactory


class FileWriters(WriterFactory):
    def __init__(self, targets: dict[str, Path]) -> None:
        self._targets = targets  # by member name

    def create(self, filename: str) -> Py7zIO:
        if filename in self._targets:
            return _FileWriter(self._targets[filename])
        name, _, repeat = filename.rpartition("_")  # py7zr numbers the later members of one name
        return _FileWriter(Path(f"{self._targets[name]}_{repeat}"))


class _FileWriter(NullIO):
    """Holds no file open, because py7zr does not close the writer of a damaged member."""

    def __init__(self, file: Path) -> None:
        self._file = file
        file.write_bytes(b"")

    def write(self, data: bytes | bytearray) -> int:
        with self._file.open("ab") as file:
            return file.write(data)
