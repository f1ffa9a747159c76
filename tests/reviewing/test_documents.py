from support import BLIGHT, BOX, SIZE

from leafcurate.reviewing.fiftyone_editor import documents
from leafcurate.schemas.records import Image, Object

IMAGE = Image(id="ab" * 16, width=SIZE[0], height=SIZE[1], objects=[Object(BLIGHT, BOX), Object(BLIGHT, BOX, "late")])


def test_a_box_is_known_by_its_id_and_a_typed_class_overrules_the_chosen_one():
    first, second = documents.labels(IMAGE)["detections"]
    drawn = first | {"_id": "another", "new_class": " Odd spots "}
    state = documents.state_of(IMAGE, {"labels": {"detections": [drawn, second]}})
    assert [(item.label, item.stage) for item in state.objects] == [("Odd spots", None), (BLIGHT, "late")]
    assert state.identities == {1: 1}
