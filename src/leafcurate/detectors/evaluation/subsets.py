"""Which photos a score is made on. Field photos with drawn boxes make the headline, and the others stand apart."""

from collections.abc import Sequence

from leafcurate.curation.examples.splits import Example
from leafcurate.schemas.truth import photo_kind

# A headline is on the first of these that the data has: a detector is for the field, and the others flatter it.
HEADLINE_ORDER = ("field", "lab", "automatic")
DESCRIPTIONS = {
    "field": "field photos with drawn boxes",
    "lab": "lab photos with drawn boxes",
    "drawn": "field and lab photos with drawn boxes",
    "automatic": "photos with automatic boxes",
}


def kind_of(example: Example) -> str | None:
    """None for a photo with a model's unedited box, which may train but is no truth to score against."""
    return photo_kind(example.objects, example.setting)


def has_scored_box(examples: Sequence[Example]) -> bool:
    return any(not item.difficult for example in examples for item in example.objects)


def subsets_of(examples: Sequence[Example]) -> dict[str, list[Example]]:
    """Each kind of photo that has a box to score against, the headline's first."""
    kinds = list(map(kind_of, examples))
    subsets = {}
    for kind in HEADLINE_ORDER:
        members = [example for example, own in zip(examples, kinds, strict=True) if own == kind]
        if has_scored_box(members):
            subsets[kind] = members
    if "field" in subsets and "lab" in subsets:  # the figure that a paper gives for a published test split
        subsets["drawn"] = subsets["field"] + subsets["lab"]
    return subsets


def unscored_notes(examples: Sequence[Example]) -> list[str]:
    count = sum(kind_of(example) is None for example in examples)
    return [f"{count:,} photos are not scored: they have model-labelled boxes that nobody edited"] if count else []
