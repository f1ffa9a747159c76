"""A laboratory leaf on a field background. PlantVillage's backgrounds alone give its classes away (Noyan 2022)."""

import numpy as np
from msgspec.structs import replace

from leafcurate.augment.layout import Layout
from leafcurate.augment.leaf import WORKING_SIDE, sure_outline
from leafcurate.augment.paste import Paste
from leafcurate.augment.placement import Placement, covering
from leafcurate.augment.sample import Donors, Labelled, Rng, Sample
from leafcurate.augment.steps.base import Side, Step, best_draw
from leafcurate.files.images import resize, shrunk
from leafcurate.schemas.boxes import around

_FEATHER = 2.5  # enough to hide the rim of the old background


class LabToField(Step):
    """For an image with one automatic box. The field photo's own objects keep their boxes."""

    side: tuple[Side, Side] = (0.45, 0.8)  # the leaf's, as a share of the image's

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        leaf, size = _cut_out(sample), sample.size
        if leaf is None or donors.draw_field_photo(rng) is None:
            return None

        def draw() -> tuple[tuple[Labelled, Placement, Paste], Layout]:
            field, degrees = donors.draw_field_photo(rng), rng.uniform(-180, 180)
            assert field
            ground = covering(field.size, (0, 0, *size), (rng.random(), rng.random()), (0, 0, *size))
            room = np.min((np.array(size) - 1) / Paste.of(leaf, degrees, 1).size)
            paste = Paste.of(leaf, degrees, room * rng.uniform(*self.side))
            left, top = rng.integers(np.subtract(size, paste.size) + 1).tolist()
            paste = paste._replace(corner=(left, top), feather=_FEATHER)
            placed = paste.layout
            # As ellipses, or the empty corners of a box would count as showing.
            behind = ground.layout(Layout.of(field.objects).rounded(), field.size).without(placed.boxes, placed.regions)
            return (field, ground, paste), placed + behind

        (field, ground, paste), sample.layout = best_draw(draw)
        sample.edit(lambda lab: paste.onto(ground.paste(field.rough_pixels(max(ground.size)), np.empty_like(lab)), lab))
        sample.parents.append(field.id)
        return ""


def _cut_out(sample: Sample) -> Layout | None:
    if len(sample.layout) != 1 or sample.layout.objects[0].provenance != "auto":
        return None
    outline = sure_outline(resize(sample.pixels, shrunk(sample.size, WORKING_SIDE)))
    if outline is None or len(outline) < 3:
        return None
    ring = (outline * sample.size).ravel().tolist()
    return Layout.of([replace(sample.layout.objects[0], box=around(ring), polygon=[ring])])
