import tracemalloc
from pathlib import Path
from typing import Any

import openpyxl
import pytest

from leafcurate.files.encodings import TextDecoder
from leafcurate.files.tables import read_table
from leafcurate.files.text import parse_yaml, read_text
from leafcurate.schemas.errors import FileError, UsageError


@pytest.mark.parametrize("text", ["to\nBaë Vîfé-Boçröbö", "t\n\N{MINUS SIGN}3.25", "°C", "杏", '{"%$^&~|<>"}', ""])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("chosen", [None, "gbk", "cp1252"])
def test_unicode_needs_no_guess_and_is_not_overruled(text, encoding, chosen):
    decoder = TextDecoder(chosen)
    assert (decoder.decode(text.encode(encoding), "a"), decoder.guesses) == (text, {})


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[(word, "GBK") for word in ("健康", "杏", "疮痂病", "褐腐病_早期")],
        *[(word, "Windows-1252") for word in ("°C", "Température (°C)", "µmol/m²/s", "tizón tardío", "Größe")],
        ("うどんこ病", "Shift-JIS"),
        ("scab", "UTF-16-LE"),
    ],
)
@pytest.mark.parametrize("around", ["%s\n", '{"shapes": [{"label": "%s", "points": [[10, 20]]}]}', "file,%s\na.jpg,2"])
def test_a_guess_is_right_and_named(word, encoding, around):
    decoder = TextDecoder()
    assert (decoder.decode((around % word).encode(encoding), "a"), decoder.guesses) == (around % word, {"a": encoding})


@pytest.mark.parametrize(
    ("word", "encoding"), [("番茄晚疫病", "big5"), ("疫病", "Shift_JIS"), ("叶片", "gb2312"), ("парша", "cp1251")]
)
def test_a_declared_or_chosen_encoding_is_honoured(word, encoding):
    xml, decoder = f'<?xml version="1.0" encoding="{encoding}"?><name>{word}</name>', TextDecoder("cp1252")
    assert decoder.decode(xml.encode(encoding), "a") == xml
    assert TextDecoder(encoding).decode(word.encode(encoding), "a") == word
    assert decoder.guesses == {}


@pytest.mark.parametrize("declared", ["gbk", "ISO-8859-1", "utf-16", "no-such"])
def test_xml_saved_again_as_utf_8_keeps_its_old_declaration(declared):
    xml = f'<?xml version="1.0" encoding="{declared}"?><name>健康</name>'
    assert TextDecoder().decode(xml.encode(), "a") == xml


def test_a_guess_outside_a_merge_is_logged(tmp_path, caplog):
    (tmp_path / "map.yaml").write_bytes("健康: healthy".encode("gbk"))
    assert read_text(tmp_path / "map.yaml") == "健康: healthy"
    assert "map.yaml is not UTF-8, and was read as GBK" in caplog.text


def test_what_is_not_text_is_refused():
    with pytest.raises(FileError, match="not text"):
        TextDecoder().decode(bytes(64), "zeroed by a crash.txt")
    with pytest.raises(FileError, match="not text in UTF-8 or gbk"):
        TextDecoder("gbk").decode("22 °".encode("cp1252"), "a")
    with pytest.raises(UsageError, match="unknown encoding 'base64'"):
        TextDecoder("base64")


@pytest.mark.parametrize("template", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
def test_yaml_aliases_cannot_blow_up(template):
    levels = [f"l{level}: &l{level} " + template.format(f"*l{level - 1}") for level in range(1, 40)]
    assert parse_yaml("\n".join(["l0: &l0 {a: b}", *levels[:2]]), Path("a"), dict[str, Any])["l2"]
    with pytest.raises(FileError, match="aliases"):
        parse_yaml("\n".join(["l0: &l0 {a: b}", *levels]), Path("a"), dict[str, Any])
    with pytest.raises(FileError, match="holds itself"):
        parse_yaml("a: &a [*a]", Path("a"), dict[str, Any])


def test_a_formatted_cell_far_from_the_table_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "temperature"])
    book.active.append(["a.jpg", 21.5])
    book.active["XFD30000"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    table = read_table(tmp_path / "a.xlsx", lambda row: "file" in row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table == (["file", "temperature"], [(2, ["a.jpg", "21.5"])], 1)
    assert peak < 20e6
