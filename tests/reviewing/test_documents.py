import pytest
from support import BLIGHT, BOX, SIZE

from leafcurate.schemas.records import Image, Object

pytest.importorskip("bson")
from leafcurate.reviewing.fiftyone_editor import documents

IMAGE = Image(id="ab" * 16, width=SIZE[0], height=SIZE[1], objects=[Object(BLIGHT, BOX), Object(BLIGHT, BOX, "late")])


def test_a_box_is_known_by_its_id():
    first, second = documents.labels(IMAGE)["detections"]
    drawn = first | {"_id": "another", "label": "Odd spots"}
    state = documents.state_of(IMAGE, {"labels": {"detections": [drawn, second]}})
    assert [(item.label, item.stage) for item in state.objects] == [("Odd spots", None), (BLIGHT, "late")]
    assert state.identities == {1: 1}


def test_a_box_has_no_null_confidence_which_would_keep_the_app_from_drawing_its_name():
    assert "confidence" not in documents.labels(IMAGE)["detections"][0]


def test_a_suggestion_is_drawn_clear_of_its_boxs_name_and_still_stands_for_the_whole_box():
    suggested = documents.view_boxes("wrong", SIZE, IMAGE.objects[:1])
    assert suggested["detections"][0]["bounding_box"][1] == pytest.approx(BOX[3] / SIZE[1])
    assert documents.state_of(IMAGE, {"suggested": suggested}).suggestions[0].box == pytest.approx(BOX)
