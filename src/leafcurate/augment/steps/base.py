"""What every step of a recipe is."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from leafcurate.augment.layout import Layout
from leafcurate.augment.sample import Donors, Rng, Sample

Draw = TypeVar("Draw")
Share = Annotated[float, Meta(ge=0, le=1)]
Side = Annotated[float, Meta(gt=0, le=1)]  # as a share of the image's side
Scale = Annotated[float, Meta(ge=0.1, le=4)]
Degrees = Annotated[float, Meta(ge=0, le=180)]
Count = Annotated[int, Meta(ge=1, le=50)]

_TRIES = 8  # each costs only geometry, but after that many misses a harmless draw is unlikely
_MOST_OBJECTS_TRIED = 400  # in a dense photo every draw harms about as many


class Step(Struct, kw_only=True, forbid_unknown_fields=True):
    p: Share = 1.0

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if isinstance(value, tuple) and value[0] > value[1]:
                raise ValueError(f"`{name}` is a range: the smaller value comes first")

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        """Change the sample, and say what was drawn. None if this sample gave the step nothing to do."""
        raise NotImplementedError


def best_draw(draw: Callable[[], tuple[Draw, Layout]], objects_before: int = 0) -> tuple[Draw, Layout]:
    """Draw until no object is left a remnant or lost from view, or else take the draw that harms the fewest."""
    tried = []
    for _ in range(_TRIES):
        drawn, layout = draw()
        harmed = int(layout.remnants.sum()) + max(objects_before - len(layout), 0)
        if not harmed:
            return drawn, layout
        tried.append((harmed, drawn, layout))
        if len(tried) * len(layout) > _MOST_OBJECTS_TRIED:
            break
    return min(tried, key=lambda attempt: attempt[0])[1:]
