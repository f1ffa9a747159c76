"""Spending a recipe's copies on the classes and stages that have the fewest boxes."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from leafcurate.augment.sample import Labelled

# Many copies of one photo teach that photo, not its class.
_MOST_TIMES_THE_MEAN = 5


def balanced_copies(images: Sequence[Labelled], order: Sequence[int], budget: int) -> list[int]:
    """Each copy goes to the class that has the fewest boxes so far, and to its images in turn."""
    boxes = [Counter((item.label, item.stage or "") for item in image.objects) for image in images]
    totals = Counter[tuple[str, str]]()
    for counts in boxes:
        totals.update(counts)
    # An image stands for its rarest class only: as a copy of another, it would add to that one as much.
    turns: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for index in order:
        if boxes[index]:
            turns[min(boxes[index], key=lambda key: (totals[key], key))].append(index)
    copies, most = [0] * len(images), math.ceil(_MOST_TIMES_THE_MEAN * budget / max(len(images), 1)) + 1
    for _ in range(budget):
        if not turns:
            break
        rarest = min(turns, key=lambda key: (totals[key], key))
        index = turns[rarest].popleft()
        copies[index] += 1
        totals.update(boxes[index])
        if copies[index] < most:
            turns[rarest].append(index)
        elif not turns[rarest]:
            del turns[rarest]
    return copies
