"""The hidden states of a disease, and which of them a photo's labels allow."""

from collections.abc import Sequence
from typing import Literal, get_args

from leafcurate.schemas.records import Object

State = Literal["healthy", "early", "middle", "late"]
STATES: tuple[State, ...] = get_args(State)
NO_STAGE = -1  # in a batch, for a box with no stated stage


def is_healthy(label: str) -> bool:
    return label.endswith("/healthy")


def allowed_states(objects: Sequence[Object]) -> list[bool]:
    """An image's state is its latest stage. A diseased leaf with no stated stage could be at any."""
    diseased = [item for item in objects if not is_healthy(item.label)]
    if not diseased:
        return [state == "healthy" or not objects for state in STATES]
    latest = max(STATES.index(item.stage or "early") for item in diseased)
    open_ended = any(item.stage is None for item in diseased)
    return [index == latest or (open_ended and index > latest) for index in range(len(STATES))]
