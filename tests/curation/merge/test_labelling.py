import pytest
from support import jpeg, labelme, merged, shape, write

from leafcurate import CurateError
from leafcurate.converters.label_map import read_label_map


def labels_of(tmp_path, names, **options):
    shapes = [shape(name, [[5 * index, 10], [5 * index + 4, 40]]) for index, name in enumerate(names)]
    [image] = merged(tmp_path, {"a.jpg": jpeg(), "a.json": labelme(*shapes)}, **options).images()
    return [item.label for item in image.objects]


@pytest.mark.parametrize(
    "names",
    [
        ["rust", "rust+", "rust++", "rust-", "rust (--)", "rust±", "rust?", "rust*", "rust ★", "rust ★★", "rust!"],
        ["grade 1.1", "grade 11", "grade 1-1", "grade 1:1", "1", "-1", "<5%", ">5%", "5"],
        ["झुलसा", "झालसा", "झुलसी", "ใบไหม้", "ใบไหม่", "🍂", "🍃"],
    ],
)
def test_cleaning_never_fuses_two_names(tmp_path, names):
    labels = labels_of(tmp_path / "first", names, crop="apple")
    assert len(set(labels)) == len(names)
    assert labels_of(tmp_path / "exported", labels) == labels


def test_spellings_of_one_unknown_name_are_one_class(tmp_path):
    assert set(labels_of(tmp_path, ["Leaf Rot", "leaf_rot", "LEAF-ROT", "LeafRot."], crop="fig")) == {"fig/leaf_rot"}


def test_a_crop_in_a_name_beats_the_sources_crop(tmp_path):
    names = ["tomato early blight", "tomato late blight", "cucumber downy mildew", "leaf mold"]
    assert labels_of(tmp_path, names)[2:] == ["cucumber/downy_mildew", "tomato/leaf_mold"]


def test_a_map_tells_graded_names_apart(tmp_path):
    write(tmp_path, {"map.yaml": "rust+: mild\nrust++: severe\n'1.5': low\n1-5: any"})
    labels = labels_of(tmp_path, ["rust+", "rust++", "1.5", "1-5", "15"], crop="fig", label_map=tmp_path / "map.yaml")
    assert labels == ["fig/mild", "fig/severe", "fig/low", "fig/any", "fig/15"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("map.yaml", "scab: rust\nrot: drop\nscab: mildew", "'scab' is given twice, on lines 1 and 3"),
        ("map.yaml", "scab: rust\nScab: mildew", "'Scab' is mapped twice"),
        ("map.yaml", "scab:\nrot: drop", "'scab' needs a new name, or 'drop'"),
        ("map.yaml", "scab: ''", "'scab' needs a new name"),
        ("map.csv", "from,to\nscab,rust\nscab,mildew", "'scab' is mapped twice"),
        ("map.csv", "from,to\nscab,", "line 2: 'scab' needs one new name"),
    ],
)
def test_an_unclear_map_is_refused(tmp_path, name, text, cause):
    with pytest.raises(CurateError, match=cause):
        read_label_map(write(tmp_path, {name: text}) / name)
