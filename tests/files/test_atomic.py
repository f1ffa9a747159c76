from pathlib import Path

import pytest

from leafcurate.files import atomic
from leafcurate.files.atomic import replacing, write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(tmp_path / "a", b"old", durable=True)
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as partial:
        partial.write_bytes(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_a_file_in_use_is_waited_for_and_then_named(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, Path.replace

    def as_on_windows(partial, path):
        if refusals:
            raise refusals.pop()
        replace(partial, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(atomic, "_IN_USE_SECONDS", 60)
    write_atomically(tmp_path / "a", b"old")
    monkeypatch.setattr(atomic, "_IN_USE_SECONDS", 0)
    refusals.append(PermissionError(13, "Access is denied"))
    with pytest.raises(PermissionError, match="open in another program") as raised:
        write_atomically(tmp_path / "a", b"new")
    assert raised.value.filename == str(tmp_path / "a")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}
