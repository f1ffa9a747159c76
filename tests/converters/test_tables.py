"""Tables of classes and of boxes, in the spellings that public sets use."""

import pytest
from converters.reading import PHOTO, Reading
from support import by_path, jpeg, kinds, merged

AB = {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO}
SCAB = [("scab", 10, 20, 50, 60)]


def of_a_and_b(tmp_path, files):
    reading = Reading(tmp_path, AB | files)
    return reading.photos["images/a.jpg"], reading.photos["images/b.jpg"], reading.kinds


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": "image_id,label,variety,age\na.jpg,scab,ADT45,45\nb.jpg,healthy,ADT45,50"},
        {"train.csv": "image_id,healthy,rust,scab\na,0,0,1\nb,1,0,0"},
        {"train.csv": ",id,healthy,scab,fold\n0,a,0.0,1.0,3\n1,b,TRUE,,4"},
        {"train.csv": "id,healthy,scab,notes\na,0.0e+00,1.0e+00,wet\nb,1.0e+00,0.0e+00,dry"},
        {"images/_classes.csv": "filename, Unlabeled, healthy, scab\na.jpg, 0, 0, 1\nb.jpg, 0, 1, 0"},
        {"t.csv": 'image,labels\na.jpg,[\'scab\']\nb.jpg,"[""healthy""]"'},
        {"t.csv": "a.jpg,scab\nb.jpg,healthy"},
        {"t.csv": "文件名,病害\nD:\\叶\\a.jpg,scab\nD:\\叶\\b.jpg,healthy"},
        {"t.csv": "id,label\na,1\nb,0", "label_num_to_disease_map.json": {"0": "healthy", "1": "scab"}},
        {"t.csv": "id,label\na,1.0\nb,0.0", "class_indices.json": {"scab": 1, "healthy": 0}},
        {"t.csv": "id,label\na,1\nb,0", "classes.txt": "healthy\nscab\n"},
        {"t.csv": "id,label\na,7\nb,3", "classes.csv": "id,name\n3,healthy\n7,scab"},
        {"t.csv": "id,label,label_name\na,7,scab\nb,3,healthy"},
        {"train.txt": "a.jpg 1\nb.jpg 0\n", "classes.txt": "0 healthy\n1 scab"},
    ],
)
def test_label_tables(tmp_path, files):
    assert of_a_and_b(tmp_path, files) == ("scab", "healthy", [])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [((2, 1), ("scab", "healthy", ["class_numbers"])), ((2, 2), ("2", "2", ["class_numbers"]))],
)
def test_numbers_from_one_never_take_a_neighbours_name(tmp_path, labels, expected):
    table = "id,label\na,{}\nb,{}".format(*labels)
    assert of_a_and_b(tmp_path, {"t.csv": table, "classes.txt": "healthy\nscab"}) == expected


@pytest.mark.parametrize(
    "table",
    [
        "image,labels\na.jpg,scab frog_eye_leaf_spot complex\nb.jpg,scab",
        "image,labels\na.jpg,rust scab\nb.jpg,scab",
        'image,labels\na.jpg,"scab, odd one"\nb.jpg,scab',
        "image,labels\na.jpg,odd|other\nb.jpg,scab",
        "image,labels\na.jpg,rust\nb.jpg,scab\na.jpg,scab",
        "image,rust,scab\na.jpg,1,1\nb.jpg,0,1",
    ],
)
def test_a_photo_with_several_classes_does_not_become_one_of_them(tmp_path, table):
    assert of_a_and_b(tmp_path, {"train.csv": table}) == (None, "scab", ["several_classes"])


@pytest.mark.parametrize("name", ["Late blight", "Pepper,_bell___Bacterial_spot", "odd scab", "scab early", "rust++"])
def test_one_class_of_several_words(tmp_path, name):
    assert of_a_and_b(tmp_path, {"t.csv": f'id,label\na,"{name}"\nb,scab'}) == (name, "scab", [])


def test_a_map_can_give_a_combination_a_class(tmp_path):
    files = {"a.jpg": jpeg(field=False), "b.jpg": jpeg(1, field=False), "t.csv": "id,labels\na,scab;rust\nb,scab;rot"}
    (tmp_path / "map.yaml").write_text("rust and scab: apple/rust_with_scab")
    images = by_path(merged(tmp_path, files, crop="apple", label_map=tmp_path / "map.yaml"))
    assert [item.label for item in images["a.jpg"].objects] == ["apple/rust_with_scab"]
    assert (images["b.jpg"].annotation, images["b.jpg"].image_label) == ("unlabelled", None)


def test_a_competition_download(tmp_path):
    files = {
        "images/Train_0.jpg": jpeg(0, field=False),
        "images/Train_1.jpg": jpeg(1, field=False),
        "images/Test_0.jpg": jpeg(2, field=False),
        "train.csv": "image_id,healthy,rust,scab\nTrain_0,0,0,1\nTrain_1,1,0,0\n",
        "test.csv": "image_id\nTest_0\n",
        "sample_submission.csv": "image_id,healthy,rust,scab\nTest_0,1,0,0\n",
    }
    dataset = merged(tmp_path, files, crop="apple")
    labels = {path[7:-4]: image.image_label for path, image in by_path(dataset).items()}
    assert labels == {"Train_0": "apple/scab", "Train_1": "apple/healthy", "Test_0": None}
    assert kinds(dataset) == ["unread_file"]


def test_other_columns_give_crop_split_stage_and_leaf(tmp_path):
    table = "file,plant,disease,split,stage,leaf_id\na.jpg,Apple,scab,Training,late,7\na.jpg,Pear,rust,Test,,8"
    reading = Reading(tmp_path, {"train/a.jpg": PHOTO, "test/a.jpg": PHOTO, "metadata.tsv": table.replace(",", "\t")})
    assert reading.photos == {"train/a.jpg": "Apple/scab", "test/a.jpg": "Pear/rust"}
    entry = reading.entries["train/a.jpg"]
    assert (entry.split, entry.stage, [(key.name, key.value) for key in entry.keys]) == (
        "train",
        "late",
        [("leaf", "7")],
    )


@pytest.mark.parametrize(
    "table",
    [
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\nscab,10,20,40,40,a.jpg,100,80",
        "Image_ID,class,xmin,ymin,width,height\na,scab,10,20,40,40",
        "image,label,x,y,w,h,width,height\na.jpg,scab,10,20,40,40,100,80",
        "path,x1,y1,x2,y2,category\nimages/a.jpg,10,20,50,60,scab",
        "file,name,left,top,right,bottom\na.jpg,scab,10,20,50,60",
        "image,class,x_center,y_center,width,height\na.jpg,scab,0.3,0.5,0.4,0.5",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,scab,0.1,0.5,0.25,0.75",
        'image_id,width,height,bbox,label\na,100,80,"[10.0, 20.0, 40.0, 40.0]",scab',
        "image_name,BoxesString,class\na,10 20 50 60,scab",
        "images/a.jpg,10,20,50,60,scab",
    ],
)
def test_box_tables(tmp_path, table):
    assert of_a_and_b(tmp_path, {"t.csv": table}) == (SCAB, None, [])


def test_retinanet(tmp_path):
    files = {"t.csv": "/data/b.jpg,,,,,\n/data/a.jpg,10,20,50,60,scab\n", "classes.csv": "scab,0\nrust,1\n"}
    assert of_a_and_b(tmp_path, files) == (SCAB, [], [])


def test_a_box_table_with_numbered_classes(tmp_path):
    files = {"t.csv": "file,class_id,x1,y1,x2,y2\na.jpg,1,10,20,50,60", "classes.txt": "rust\nscab"}
    assert of_a_and_b(tmp_path, files) == (SCAB, None, [])


def test_the_photos_overrule_the_usual_meaning_of_four_numbers(tmp_path):
    table = 'id,bbox,label\na,"[50, 40, 90, 70]",scab\nb,"[60, 50, 95, 75]",scab'
    expected = [("scab", 50, 40, 90, 70)], [("scab", 60, 50, 95, 75)], ["box_layout"]
    assert of_a_and_b(tmp_path, {"t.csv": table}) == expected


def test_fractions_that_fit_as_corner_and_as_centre_are_held_back(tmp_path):
    table = "id,label,x,y,w,h\na,scab,0.3,0.3,0.2,0.2"
    assert of_a_and_b(tmp_path, {"t.csv": table}) == ("held back", None, ["held_back"])


@pytest.mark.parametrize("row", ["b,scab,1,2,3", "b,,10,20,50,60", "b,scab,0.1,0.2,0.5,0.6", "b,scab,10,5,20,50,60"])
def test_a_bad_row_costs_its_own_photo(tmp_path, row):
    table = f"id,class,xmin,ymin,xmax,ymax\na,scab,10,20,50,60\n{row}"
    assert of_a_and_b(tmp_path, {"t.csv": table}) == (SCAB, "held back", ["dropped_box"])


@pytest.mark.parametrize(
    "table",
    [
        "image,label,x,y,radius\na.jpg,scab,30,40,20",
        "pic,p,q,r,s,kind\na.jpg,10,20,40,40,scab",
        "image,temperature,shaded,watered\na.jpg,21.5,1,0",
    ],
)
def test_a_table_that_is_not_understood_is_not_half_read(tmp_path, table):
    files = {"train.csv": table, "images/b.txt": "0 0.3 0.5 0.4 0.5", "classes.txt": "scab"}
    assert of_a_and_b(tmp_path, files) == (None, SCAB, ["unread_file", "unread_labels"])


def test_known_class_folders_outrank_a_table_of_something_else(tmp_path):
    files = {"Apple scab/a.jpg": PHOTO, "Apple healthy/b.jpg": PHOTO, "t.csv": "file,condition\na.jpg,sun\nb.jpg,rain"}
    assert list(Reading(tmp_path, files).photos.values()) == ["Apple healthy", "Apple scab"]
