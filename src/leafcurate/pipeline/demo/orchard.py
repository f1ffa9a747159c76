"""A synthetic orchard with known dynamics: dated photos of each tree, with stages and sensor readings."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
from scipy.linalg import expm

from leafcurate.augment.layout import Array
from leafcurate.augment.sample import Rng
from leafcurate.converters import labelme
from leafcurate.files.tables import write_csv
from leafcurate.files.text import write_json
from leafcurate.pipeline.demo.drawing import BROWN_PATCHES, NOTICE, as_jpeg, draw_scene
from leafcurate.schemas.records import STAGES, Object

READINGS = "readings.csv"
# Daily rates between healthy, early, middle and late. They are not the built-in guesses.
RATES = np.array([[-1 / 25, 1 / 25, 0, 0], [0, -1 / 16, 1 / 16, 0], [0, 0, -1 / 14, 1 / 14], [0, 0, 0, 0]])
_FIRST_DAY = date(2025, 5, 1)
DAYS_APART = 5
_SIZE = (128, 128)
_LESIONS = (0, 3, 7, 13)  # on average: one leaf says only roughly how its tree is
_NDVI = (0.8, 0.7, 0.6, 0.5)


def states_on(rng: Rng, days: int, rates: Array = RATES) -> list[int]:
    """One tree's state on each day."""
    chances, states = np.maximum(expm(rates), 0), [int(rng.random() < 0.25)]
    for _ in range(days - 1):
        states.append(int(rng.choice(len(chances), p=chances[states[-1]] / chances[states[-1]].sum())))
    return states


def write_orchard(root: Path, trees: int = 20, visits: int = 10, seed: int = 0) -> Path:
    """LabelMe files, and a table in which `ndvi` follows the stage and `humidity` is noise."""
    root.mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), []
    for tree in range(1, trees + 1):
        for visit, state in enumerate(states_on(rng, visits * DAYS_APART)[::DAYS_APART]):
            day = _FIRST_DAY + timedelta(visit * DAYS_APART)
            lesions = BROWN_PATCHES._replace(number=max(rng.poisson(_LESIONS[state]), state > 0), radius=0.07)
            pixels, [box] = draw_scene(rng, [lesions], _SIZE, field=True)
            leaf = Object("apricot/brown_rot", box, STAGES[state - 1]) if state else Object("apricot/healthy", box)
            photo = root / f"tree{tree:02}-{day}.jpg"
            photo.write_bytes(as_jpeg(pixels))
            write_json(photo.with_suffix(".json"), labelme.document(photo.name, _SIZE, [leaf]))
            rows.append([photo.name, tree, day, round(rng.normal(_NDVI[state], 0.03), 3), round(rng.normal(65, 10))])
    write_csv(root / READINGS, ["file", "tree", "date", "ndvi", "humidity"], rows)
    (root / "README.txt").write_text(NOTICE)
    return root
