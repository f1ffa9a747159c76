import io
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import py7zr
import pytest
from support import BOX, boxes_of, by_path, jpeg, voc

from leafcurate import Dataset
from leafcurate.files import archives
from leafcurate.files.archives import unpack_archive
from leafcurate.files.encodings import TextDecoder


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    elif path.suffix == ".7z":
        with py7zr.SevenZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(data, name)
    else:
        with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
            for name, data in files.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return path


def unpacked(archive, decoder=None):
    """The content under each member's name, and the refusals."""
    into = archive.parent / "into"
    into.mkdir()
    result = unpack_archive(archive, into, decoder or TextDecoder())
    on_disk = [path for path in into.rglob("*") if path.is_file()]
    assert len({str(path).casefold() for path in on_disk}) == len(on_disk)
    names = {Path(file): name for name, file in result.set_aside.items()}
    return {names.get(path, path.relative_to(into).as_posix()): path.read_bytes() for path in on_disk}, result.refused


@pytest.mark.parametrize("suffix", ["zip", "tar", "7z"])
def test_names_that_differ_only_in_case_all_survive(tmp_path, suffix):
    names = ["Train/Leaf.jpg", "Train/leaf.jpg", "Train/leaf.JPG", "train/other.jpg", "Train/Leaf.xml", "train"]
    files = {name: name.encode() for name in names}
    assert unpacked(packed(tmp_path / f"a.{suffix}", files)) == (files, {})


@pytest.mark.parametrize("suffix", ["zip", "tar", "7z"])
def test_names_that_windows_cannot_hold_survive_under_others(tmp_path, suffix):
    names = ["leaf.jpg?w=300.jpg", "leaf.jpg_w=300.jpg", "day 1/12:30.jpg", "lab./a.jpg", "x" * 240 + ".jpg"]
    if suffix != "7z":  # on Windows, py7zr refuses an archive that names a device
        names.append("aux.jpg")
    files = {name: name.encode() for name in [*names, ".set-aside/0.jpg"]} | {"empty.txt": b""}
    assert unpacked(packed(tmp_path / f"a.{suffix}", files)) == (files, {})
    assert sorted(path.name for path in (tmp_path / "into").iterdir()) == [".set-aside", "empty.txt", names[1]]


def test_a_7z_with_one_name_twice_keeps_both(tmp_path):
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w") as archive:
        archive.writestr(b"first", "a.jpg")
        archive.writestr(b"second", "a.jpg")
    assert sorted(unpacked(tmp_path / "a.7z")[0].values()) == [b"first", b"second"]


@pytest.mark.parametrize("suffix", ["zip", "tar", "7z"])
def test_members_past_a_limit_are_never_written(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 100)
    files = {"large.json": bytes(101), "d/" * 101 + "a.jpg": b"1", "叶" * 90: b"2", "a.jpg": b"3"}
    content, refused = unpacked(packed(tmp_path / f"a.{suffix}", files))
    assert content == {"a.jpg": b"3"}
    assert list(refused.values()) == [
        "over the 2 GB limit for a file",
        "nested over 100 folders deep",
        "its name is too long for a file",
    ]


def legacy_zip(path, raw_name, unicode_name=None):
    """As Windows writes it: the name's bytes are in the machine's own encoding."""
    info = zipfile.ZipInfo("X" * len(raw_name))
    if unicode_name:
        field = struct.pack("<BI", 1, zlib.crc32(raw_name)) + unicode_name.encode()
        info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(info, b"photo")
    path.write_bytes(path.read_bytes().replace(b"X" * len(raw_name), raw_name))
    return path


@pytest.mark.parametrize(
    ("encoding", "field", "chosen", "guesses"),
    [("gbk", False, None, ["GBK"]), ("big5", True, None, []), ("big5", False, "big5", []), ("utf-8", False, None, [])],
)
def test_zip_names(tmp_path, encoding, field, chosen, guesses):
    name, decoder = "健康/a.jpg", TextDecoder(chosen)
    archive = legacy_zip(tmp_path / "a.zip", name.encode(encoding), name if field else None)
    assert (unpacked(archive, decoder), list(decoder.guesses.values())) == (({name: b"photo"}, {}), guesses)


def test_a_tar_with_gbk_names_and_a_hard_link(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.GNU_FORMAT, encoding="gbk") as archive:
        photo, link = tarfile.TarInfo("./健康/a.jpg"), tarfile.TarInfo("./b.jpg")
        photo.size, link.type, link.linkname = 5, tarfile.LNKTYPE, photo.name
        archive.addfile(photo, io.BytesIO(b"photo"))
        archive.addfile(link)
    assert unpacked(tmp_path / "a.tar") == ({"健康/a.jpg": b"photo", "b.jpg": b"photo"}, {})


@pytest.mark.parametrize("stem", ["A", "a.jpg?w=300"])
def test_photos_that_are_set_aside_keep_their_own_boxes(tmp_path, stem):
    other, name = (1.0, 2.0, 30.0, 40.0), f"{stem}.jpg"
    files = {"a.jpg": jpeg(), "a.xml": voc(BOX).encode(), name: jpeg(1), f"{stem}.xml": voc(other, image=name).encode()}
    dataset = Dataset(tmp_path / "dataset")
    dataset.merge(packed(tmp_path / "photos.zip", files))
    assert {path: boxes_of(image) for path, image in by_path(dataset).items()} == {"a.jpg": [BOX], name: [other]}
