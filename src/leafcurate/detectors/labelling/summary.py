"""What `label` tells the user."""

from collections import Counter

from leafcurate.curation.notes import first_few, title_for, waiting_notes
from leafcurate.curation.store import Contents, Store
from leafcurate.detectors.labelling.acceptance import LEAST_PRECISION, LEAST_RECALL, Rule
from leafcurate.detectors.labelling.finder import Finder
from leafcurate.files.shell import command_line
from leafcurate.schemas.records import Image
from leafcurate.schemas.summary import Summary

NEW_CLASS = "no box of this class has been drawn, so nothing says what one should enclose"
_CLASSES_NAMED = 5


def summarise_nothing_to_do(store: Store, contents: Contents) -> Summary:
    notes = ["No field photo has a class and no boxes", *waiting_notes(list(contents.images.values()))]
    return Summary(title=f"{store.root} is unchanged", notes=notes)


def summarise(store: Store, contents: Contents, finder: Finder, rule: Rule, notes: list[str], changed: bool) -> Summary:
    doubts = {proposal.image: proposal.doubt for proposal in contents.proposals}
    images = [image for image in contents.images.values() if image.id in doubts and image.status == "kept"]
    in_train = [image for image in images if image.split == "train"]
    accepted = [image for image in in_train if image.trainable]
    rows = {
        "accepted": accepted,
        "doubtful": [image for image in in_train if image.waiting],
        "in val or test": [image for image in images if image.split != "train"],
    }
    told = [f"The boxes are model-labelled, by {finder.labeller.name}"]
    if accepted:
        told[0] += ". They train, and no score counts them"
        told.append(f"Accepted {len(accepted) / len(in_train):.0%} of the class-only photos in train")
    told.append(_evidence(rule))
    told += _new_class_notes([image for image in images if doubts[image.id] == NEW_CLASS])
    if len(accepted) < len(images):
        review = command_line("curate", "review", store.root, "--view", "proposed")
        told.append(f"{len(images) - len(accepted):,} photos wait for `{review}`, the most useful first")
    if accepted:
        next_command = ["curate", "train", str(store.root), "--model", "aslvn", "--out", "RUN"]
    else:
        next_command = ["curate", "review", str(store.root), "--view", "proposed"]
    return Summary(
        title=title_for("Labelled", store.root, contents, changed),
        table={name: _counts(members) for name, members in rows.items() if members or name == "accepted"},
        notes=[*told, *finder.notes, *notes],
        next_command=next_command,
    )


def _counts(images: list[Image]) -> dict[str, int]:
    return {"photos": len(images), "boxes": sum(len(image.objects) for image in images)}


def _evidence(rule: Rule) -> str:
    if rule.on_val:
        return (
            f"The same rule accepts {rule.on_val.photos:,} of {rule.val_photos:,} drawn val photos. There, "
            f"{rule.on_val.precision:.0%} of its boxes match a drawn one, and it finds {rule.on_val.recall:.0%} "
            "of the drawn ones"
        )
    if not rule.val_photos:
        return "Nothing is accepted, as val has no field photo with drawn boxes to check the model against"
    return (
        f"Nothing is accepted: the {rule.val_photos:,} drawn val photos do not show that {LEAST_PRECISION:.0%} of the "
        f"boxes would be right and {LEAST_RECALL:.0%} of the objects found. Confirm more photos, or train for longer"
    )


def _new_class_notes(images: list[Image]) -> list[str]:
    names = [name for name, _ in Counter(min(image.labels) for image in images).most_common()]
    if not names:
        return []
    return [
        f"{len(images):,} photos are of classes with no drawn box to learn from: "
        f"{first_few(names, _CLASSES_NAMED)}. Confirm a few of each in review, and label again"
    ]
