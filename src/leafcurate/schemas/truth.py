"""How far a photo's boxes can be trusted for a score. `split` balances by this, and `eval` scores by it."""

from collections.abc import Sequence

from leafcurate.schemas.records import Object, Setting


def photo_kind(objects: Sequence[Object], setting: Setting) -> str | None:
    """`field` or `lab` with drawn boxes, or `automatic`. None with a model's unedited box, which is no truth."""
    if any(item.provenance == "model" for item in objects):
        return None
    return "automatic" if any(item.automatic for item in objects) else setting
