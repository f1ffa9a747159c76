from datetime import datetime

import pytest
from PIL import Image
from support import by_path, field_files, jpeg, labelme, merged, shape, write

from leafcurate import CurateError, Dataset
from leafcurate.converters.sensor_table import read_sensor_table


def first_row(tmp_path, header, cell):
    return read_sensor_table(write(tmp_path, {"s.csv": f"file;{header}\na.jpg;{cell}"}) / "s.csv").rows[0]


def taken_at(seed, time):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = datetime.fromisoformat(time).strftime("%Y:%m:%d %H:%M:%S")
    return jpeg(seed, exif=exif)


def test_sensors_by_file_name(tmp_path):
    table = "Orchard log\nFile name;Tree;Plot;Temperature (°C);Light\n"
    table += "P0.JPG;7;A;21,5;n/a\np1;7;A;-3;800\nlost.jpg;8;A;20;1\n"
    dataset = merged(tmp_path, field_files(range(3)), sensors=write(tmp_path, {"s.csv": table}) / "s.csv")
    first, second, third = dataset.images()
    assert [i.sensors for i in (first, second, third)] == [
        {"temperature_c": 21.5},
        {"temperature_c": -3, "light": 800},
        {},
    ]
    assert first.keys == {"tree": "7", "plot": "A"}
    assert first.group == second.group != third.group
    assert [(finding.kind, finding.line) for finding in dataset.findings()] == [("unmatched_row", 5)]
    assert "unchanged" in dataset.merge(tmp_path / "source").title
    dataset.export(tmp_path / "out")
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    assert back.images()[0].sensors == first.sensors


@pytest.mark.parametrize("row", ["21,5;12.500", "21,5 °C;12\N{NO-BREAK SPACE}500 lux", "21.5;12,500.0", "21.5;1.25e4"])
def test_sensor_numbers_as_spreadsheets_write_them(tmp_path, row):
    write(tmp_path, {"s.csv": f"file;temp;light\np0.jpg;{row}"})
    assert merged(tmp_path, field_files([0]), sensors=tmp_path / "s.csv").images()[0].sensors == {
        "temp": 21.5,
        "light": 12500,
    }


def test_a_sensor_table_inside_the_source_is_not_reported_as_unread(tmp_path):
    dataset = merged(tmp_path, field_files([0]) | {"s.csv": "file,t\np0,1"}, sensors=tmp_path / "source/s.csv")
    assert (dataset.images()[0].sensors, dataset.findings()) == ({"t": 1}, [])
    assert "unchanged" in dataset.merge(tmp_path / "source").title


def test_sensors_by_plot_and_nearest_time(tmp_path):
    photos = {"plot A/a": "2024-05-31 10:20", "B/b": "2024-05-31 10:40", "B/c": "2024-06-15 10:00"}
    files = {f"{name}.jpg": taken_at(seed, time) for seed, (name, time) in enumerate(photos.items())}
    files |= {f"{name}.json": labelme(shape()) for name in photos}
    rows = [f"{plot},31/05/2024,{hour}:00,{base + hour}" for plot, base in (("A", 40), ("B", 70)) for hour in (10, 11)]
    write(tmp_path, {"s.csv": "\n".join(["plot,date,time,humidity", *rows])})
    images = by_path(merged(tmp_path, files, sensors=tmp_path / "s.csv"))
    assert [images[f"{name}.jpg"].sensors for name in photos] == [{"humidity": 50}, {"humidity": 81}, {}]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("plot,time,t\nA,01/02/2024 10:00,5", "line 2: is '01/02/2024 10:00' day or month first"),
        ('file,light\np0.jpg,"12,500"', "line 2: is light '12,500' a decimal or thousands"),
        ("file,t\np0.jpg,1\na,2\nb,broken", "line 4: t 'broken' is not a number"),
        ("file,t\np0.jpg,1\np0.jpg,2", "lines 2 and 3 give different values"),
        ("file,t\nother.jpg,1", "no row matches a photo"),
        ("file,t\np0.jpg,20 °C\na,70 °F", "t is given in c and f"),
        ("file,wind\np0.jpg,3\na,4\nb,3 to 5", "line 4: wind '3 to 5' is not a number"),
        ("file,time\np0.jpg,13 May 10:30", "is not a date and time"),
        ("a,b\n1,2", "no rows under a header"),
    ],
)
def test_a_doubtful_sensor_table_is_an_error(tmp_path, table, message):
    with pytest.raises(CurateError, match=message):
        merged(tmp_path, field_files([0]), sensors=write(tmp_path, {"s.csv": table}) / "s.csv")


@pytest.mark.parametrize("cell", ["3.2 m/s", "3,2m/s", "3.2 W/m²", "3.2 µmol m⁻² s⁻¹", "3.2 %RH", "3.2℃", "3.2 m3/m3"])
def test_a_unit_is_passed_over(tmp_path, cell):
    assert first_row(tmp_path, "wind", cell).readings[0].value == 3.2


@pytest.mark.parametrize(
    "cell",
    [
        "13 May 2024 10:30",
        "13-May-24 10:30",
        "May 13, 2024 10:30 AM",
        "Monday, 13th may 2024, 10:30",
        "5/13/2024 10:30",
    ],
)
def test_dates_as_people_write_them(tmp_path, cell):
    assert first_row(tmp_path, "time", cell).time == datetime(2024, 5, 13, 10, 30)


@pytest.mark.parametrize(
    ("header", "cell", "keys", "readings"),
    [
        ("Leaf no.", "3", ["leaf"], []),
        ("Vine ID", "3", ["plant"], []),
        ("Plant", "tomato", ["plant_kind"], []),
        ("Plant;Plant ID;Plant tag", "tomato;4;X17", ["plant_kind", "plant", "plant_2"], []),
        ("Light damage", "3", ["light_damage"], []),
        ("Light", "sunny", ["light"], []),
        ("Leaf wetness", "3", [], ["leaf_wetness"]),
        ("AirTemp", "3", [], ["airtemp"]),
        ("850 nm", "3", [], ["850_nm"]),
        ("湿度", "3", [], ["湿度"]),
    ],
)
def test_what_a_column_becomes(tmp_path, header, cell, keys, readings):
    row = first_row(tmp_path, header, cell)
    assert ([key.name for key in row.keys], [reading.name for reading in row.readings]) == (keys, readings)


def test_identifiers_group_and_only_quantities_or_named_columns_reach_a_model(tmp_path):
    rows = [f"p{number}.jpg,{number % 2 + 1},{number // 2 + 1},2,7,20" for number in range(4)]
    sheet = write(tmp_path, {"s.csv": "\n".join(["file,leaf,plant,severity,Sap flow,Temp", *rows])}) / "s.csv"
    dataset, source = Dataset(tmp_path / "dataset"), write(tmp_path / "source", field_files(range(4)))
    notes = dataset.merge(source, sensors=sheet).notes
    assert "s.csv: model inputs: temp; group keys: leaf, plant; kept, but given to no model" in " ".join(notes)
    images = dataset.images()
    assert (images[0].sensors, images[0].keys["severity"]) == ({"temp": 20}, "2")
    assert images[0].group == images[1].group != images[2].group == images[3].group
    notes = dataset.merge(source, sensors=sheet, model_inputs=["Sap flow", "typo"]).notes
    assert any(note.endswith("no --sensors table has: typo") for note in notes)
    assert dataset.images()[0].sensors == {"temp": 20, "sap_flow": 7}
    assert "sap_flow" not in dataset.images()[0].keys
    assert "unchanged" in dataset.merge(source, sensors=sheet).title


def test_a_guessed_encoding_is_named_and_can_be_overruled(tmp_path):
    write(tmp_path, {"s.csv": "file,grower\np0.jpg,Müller".encode("cp1252")})
    dataset, source = Dataset(tmp_path / "dataset"), write(tmp_path / "source", field_files([0]))
    assert any("s.csv: the encoding was guessed" in n for n in dataset.merge(source, sensors=tmp_path / "s.csv").notes)
    notes = dataset.merge(source, sensors=tmp_path / "s.csv", encoding="cp1251").notes
    assert (dataset.images()[0].keys, any("guessed" in note for note in notes)) == ({"grower": "Mьller"}, False)
