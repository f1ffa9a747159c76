import numpy as np

from leafcurate.reviewing.suspects import rank_boxes


def test_swapped_labels_rank_first_with_their_true_class():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 8
    vectors = rng.normal(size=(8, 32))[classes] + rng.normal(size=(400, 32)) * 0.7
    labels = [f"c{(c + 1) % 8 if row < 20 else c}" for row, c in enumerate(classes)]
    assert {(row, label) for row, label, _ in rank_boxes(labels, vectors)[:20]} == {(r, f"c{r % 8}") for r in range(20)}
