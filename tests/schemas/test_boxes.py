import numpy as np
import pytest

from leafcurate.schemas.boxes import iou, iou_matrix, match_boxes

LEAF, NEARLY, FAR = (0, 0, 10, 10), (0, 0, 10, 8), (50, 50, 60, 60)


def test_the_matrix_holds_each_pairs_iou():
    first, second = [LEAF, NEARLY, (3, 3, 3, 3)], [FAR, LEAF, (5, 5, 20, 20), (3, 3, 3, 3)]
    assert np.allclose(iou_matrix(first, second), [[iou(a, b) for b in second] for a in first])


@pytest.mark.parametrize(
    ("first", "second", "options", "pairs"),
    [
        ([], [LEAF], {}, {}),
        ([LEAF], [], {}, {}),
        ([LEAF, FAR], [FAR, (0, 0, 10, 4)], {}, {0: 1}),
        ([NEARLY, LEAF], [LEAF], {}, {0: 1}),
        ([NEARLY, LEAF], [LEAF], {"ranked": True}, {0: 0}),
        ([LEAF, LEAF], [LEAF, LEAF], {}, {0: 0, 1: 1}),
        ([LEAF, LEAF], [LEAF, LEAF], {"prefer": lambda row, column: row != column}, {0: 1, 1: 0}),
    ],
)
def test_matching(first, second, options, pairs):
    assert match_boxes(first, second, 0.5, **options) == pairs


def test_boxes_are_matched_also_past_the_first_block_of_rows():
    many = [(10 * index, 0, 10 * index + 8, 8) for index in range(300)]
    assert match_boxes(many, many[::-1], 0.5) == {299 - index: index for index in range(300)}
