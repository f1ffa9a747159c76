"""How far a photo's boxes can be trusted for a score. `split` balances by this, and `eval` scores by it."""

from collections.abc import Sequence

from leafcurate.schemas.records import Object, Setting

MODEL_LABELLED = "model-labelled"


def has_model_box(objects: Sequence[Object]) -> bool:
    """One that a model made, and that nobody has edited or confirmed."""
    return any(item.provenance == "model" for item in objects)


def photo_kind(objects: Sequence[Object], setting: Setting) -> str | None:
    """`field` or `lab` with drawn boxes, or `automatic`. None with a model's unedited box, which is no truth."""
    if has_model_box(objects):
        return None
    return "automatic" if any(item.automatic for item in objects) else setting
