"""The credit that goes with a dataset wherever it is shown: in reports, and on each export's card."""

import re
from collections import Counter

from leafcurate.converters.manifest import Manifest
from leafcurate.curation.store import Contents
from leafcurate.schemas.records import SPLITS
from leafcurate.schemas.settings import Credit

CARD = "DATASET_CARD.md"
UNSTATED = "not stated"


def credits_by_source(contents: Contents) -> dict[str, list[Credit]]:
    return {name: contents.settings.facts[name].credits for name in contents.settings.sources}


def credits_of(contents: Contents, used: set[str]) -> list[Credit]:
    return [
        Credit(credit.authors, credit.licence, credit.source or name)
        for name, credits in credits_by_source(contents).items()
        for credit in credits
        if name in used
    ]


def card(manifest: Manifest, facts: list[str]) -> str:
    """`facts` are sentences on what this export holds, beside its counts."""
    originals = [image for image in manifest.images if not image.parents]
    splits = Counter(image.split for image in originals)
    settings = Counter(image.setting for image in originals)
    objects = [item for image in originals for item in image.objects]
    by_rule = sum(item.automatic and item.provenance != "model" for item in objects)
    reviewed = sum(item.provenance == "review" for item in objects)
    lines = [
        "# Dataset card",
        "",
        f"Plant-disease images in {manifest.format} format, exported by leafcurate from revision {manifest.revision}"
        + (f", fold {manifest.fold}." if manifest.fold else "."),
        "",
        f"- Images: {', '.join(f'{splits[split]:,} {split}' for split in SPLITS)}.",
        f"- Setting: {settings['field']:,} field, {settings['lab']:,} lab (one leaf on a plain ground).",
        f"- Augmented copies, all in train: {len(manifest.images) - len(originals):,}. They are synthetic.",
        f"- Boxes on the images: {len(objects):,}. {by_rule:,} were placed automatically, and are easier than drawn "
        f"ones. {reviewed:,} were changed or confirmed in review.",
        *(f"- {markdown_text(fact)}." for fact in facts),
        f"- Classes: {', '.join(map(markdown_text, manifest.classes))}.",
        "",
        "## Credit",
        "",
        "The images and their labels are the work of these sources, and keep their licences.",
        "Class names were unified, and some images left out.",
        "",
        "| Source | Credit | Licence |",
        "|---|---|---|",
    ]
    for credit in manifest.credits:
        cells = [markdown_text(cell or UNSTATED) for cell in (credit.source, credit.authors, credit.licence)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    """Markdown shows any punctuation after a backslash as it is."""
    return re.sub(r"([\\`*\[\]<>|&!~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
