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
    facts = contents.settings.facts
    return {name: facts[name].credits if name in facts else [Credit()] for name in contents.settings.sources}


def credits_in(contents: Contents, image_ids: set[str]) -> list[Credit]:
    used = {origin.source for origin in contents.origins if origin.image in image_ids}
    return [
        Credit(credit.authors, credit.licence, credit.source or name)
        for name, credits in credits_by_source(contents).items()
        for credit in credits
        if name in used
    ]


def card(manifest: Manifest) -> str:
    originals = [image for image in manifest.images if not image.parents]
    parts = Counter(image.split for image in originals)
    objects = [item for image in originals for item in image.objects]
    automatic, reviewed = sum(item.automatic for item in objects), sum(o.provenance == "review" for o in objects)
    lines = [
        "# Dataset card",
        "",
        f"Plant-disease images in {manifest.format} format, exported by leafcurate from revision {manifest.revision}"
        + (f", fold {manifest.fold}." if manifest.fold else "."),
        "",
        f"- Photos: {', '.join(f'{parts[split]:,} {split}' for split in SPLITS)}.",
        f"- Augmented copies, all in train: {len(manifest.images) - len(originals):,}. They are synthetic.",
        f"- Boxes on the photos: {len(objects):,}. {automatic:,} were placed automatically, and are easier than drawn "
        f"ones. {reviewed:,} were changed or confirmed in review.",
        f"- Classes: {', '.join(map(_as_text, manifest.classes))}.",
        "",
        "## Credit",
        "",
        "The images and their labels are the work of these sources, and keep their licences.",
        "Class names were unified, and some images left out.",
        "",
        "| Source | Credit | Licence |",
        "|---|---|---|",
        *(
            f"| {' | '.join(_as_text(cell or UNSTATED) for cell in (credit.source, credit.authors, credit.licence))} |"
            for credit in manifest.credits
        ),
    ]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    """Markdown shows any punctuation after a backslash as it is."""
    return re.sub(r"([\\`*\[\]<>|&!~$]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
