"""What every format must do. A new line in FORMATS is tested here unasked, on its module's sample or writer."""

import csv
import io
import json
from pathlib import PurePosixPath

import openpyxl
import pytest
from converters.samples import BOXED, sample_of
from support import jpeg, merged, write

from leafcurate import CurateError, Dataset
from leafcurate.converters.format import SAMPLE_OBJECTS
from leafcurate.converters.formats import FORMATS

TEXT = (".json", ".jsonl", ".xml", ".csv", ".txt", ".yaml")


def check(dataset, name):
    [image] = dataset.images()
    if FORMATS[name].holds == "boxes":
        assert [(item.label, tuple(round(value, 2) for value in item.box)) for item in image.objects] == SAMPLE_OBJECTS
    else:
        assert image.image_label == SAMPLE_OBJECTS[0][0]
    assert dataset.findings() == []


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_recognised_and_read(tmp_path, name):
    dataset = Dataset(tmp_path / "dataset")
    summary = dataset.merge(write(tmp_path / "source", sample_of(name)))
    check(dataset, name)
    assert any(f"read as {name}" in note for note in summary.notes)


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_can_be_asked_for_inside_a_wrapping_folder(tmp_path, name):
    check(merged(tmp_path, {f"下载 (1)/{path}": data for path, data in sample_of(name).items()}, format=name), name)


@pytest.mark.parametrize("name", BOXED)
def test_a_format_that_is_not_there_is_an_error(tmp_path, name):
    with pytest.raises(CurateError, match="nothing recognised"):
        merged(tmp_path, {"Tomato_healthy/a.jpg": jpeg()}, format=name)


def as_notepad(encoding):
    return lambda path, text: (path, text.replace("\n", "\r\n").encode(encoding))


def as_european_spreadsheet(path, text):
    if not path.endswith(".csv"):
        return path, text
    rows = [[f"{cell},0" if cell.isdigit() else cell for cell in row] for row in csv.reader(io.StringIO(text))]
    csv.writer(saved := io.StringIO(), delimiter=";").writerows([["Trial of 2024"], [], *rows, [""] * len(rows[0])])
    return path, saved.getvalue().encode("cp1252")


def as_workbook(path, text):
    if not path.endswith(".csv"):
        return path, text
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(saved := io.BytesIO())
    return path.replace(".csv", ".xlsx"), saved.getvalue()


def as_formatter(path, text):
    return path, json.dumps(json.loads(text), indent="\t", sort_keys=True) if path.endswith(".json") else text


def with_upper_case_suffix(path, text):
    return str(PurePosixPath(path).with_suffix(PurePosixPath(path).suffix.upper())), text


SAVINGS = {
    "utf-8 with a mark": as_notepad("utf-8-sig"),
    "utf-16": as_notepad("utf-16"),
    "european spreadsheet": as_european_spreadsheet,
    "workbook": as_workbook,
    "formatter": as_formatter,
    "upper-case suffix": with_upper_case_suffix,
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_sample_reads_the_same_when_saved_again(tmp_path, name):
    files = sample_of(name)
    for title, save in SAVINGS.items():
        saved = dict(save(path, data) if path.endswith(TEXT) else (path, data) for path, data in files.items())
        if saved != files:
            check(merged(tmp_path / title, saved), name)
