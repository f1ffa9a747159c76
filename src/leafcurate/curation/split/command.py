"""`split`: deal whole groups into train, val and test, or into folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from leafcurate.curation.dedupe.command import find_matches
from leafcurate.curation.notes import title_for
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.resolve.groups import BUILT_IN_FIELDS, by_group
from leafcurate.curation.split.balance import FREE, Array, deal
from leafcurate.curation.split.soft_groups import soft_groups_between
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.records import SPLITS, Image
from leafcurate.schemas.settings import SplitPlan, split_plan
from leafcurate.schemas.summary import Summary

Groups = list[list[Image]]
_IMPORTANCE = {"images": 4.0, "waiting": 0.2, "empty": 0.2, "class": 1.0, "stage": 0.7, "source": 0.7}


def split(
    store: Store,
    ratios: str | Sequence[float] | None,
    folds: int | None,
    seed: int | None,
    group_by: Sequence[str],
    keep_test: bool,
    fresh: bool,
    workers: Workers,
) -> Summary:
    """Under the plan in force, only newcomers are placed. Another plan, or `fresh`, deals every image again."""
    with store.locked():
        contents = store.read()
        plan = split_plan(ratios, folds, seed, group_by, keep_test, None if fresh else contents.settings.split)
        _check(contents, plan)
        notes = []
        if fresh or plan != contents.settings.split:
            if contents.settings.split:
                notes.append(
                    "This replaces the earlier split: do not score older models on it. `curate undo` restores it"
                )
            for image in contents.images.values():
                image.split = image.fold = image.val_fold = None
        contents.settings.split = plan
        notes += resolve_annotations(contents) + find_matches(store, contents, workers)
        assign(contents, plan)
        changed = store.commit(contents, f"split {describe(plan)}")
    return _summarise(store, contents, plan, notes, changed)


def describe(plan: SplitPlan) -> str:
    words = [
        f"--folds {plan.folds}" if plan.folds else "--ratios " + ":".join(f"{10 * r:.4g}" for r in plan.ratios or ())
    ]
    words += [f"--seed {plan.seed}", *(f"--group-by {field}" for field in plan.group_by)]
    return " ".join([*words, "--keep-test"] if plan.keep_test else words)


def _check(contents: Contents, plan: SplitPlan) -> None:
    if not any(image.in_use for image in contents.images.values()):
        raise CurateError("the dataset has no images to split")
    fields = {key.name for origin in contents.origins for key in origin.keys} | set(BUILT_IN_FIELDS)
    if unknown := [field for field in plan.group_by if field not in fields]:
        raise UsageError(f"no image has a '{unknown[0]}' to group by. This dataset has: {', '.join(sorted(fields))}")
    if plan.keep_test and not any(origin.split == "test" for origin in contents.origins):
        raise CurateError("--keep-test: no source came with a test part")


def assign(contents: Contents, plan: SplitPlan) -> None:
    """Give a part to every group that has none."""
    in_use = (image for image in contents.images.values() if image.in_use)
    groups = sorted(by_group(in_use).values(), key=lambda members: members[0].group)
    shares = plan.ratios or [1 / (plan.folds or 1)] * (plan.folds or 1)
    if len(groups) < np.count_nonzero(shares):
        raise CurateError(
            f"only {len(groups)} independent groups of images, too few for {np.count_nonzero(shares)} parts: "
            "copies, and photos of one leaf, tree or plot, must stay together"
        )
    if plan.folds:
        _assign_folds(contents, groups, plan.folds, plan.seed)
        return
    if plan.keep_test:
        tested = {origin.source for origin in contents.origins if origin.split == "test"}
        published = {contents.images[origin.image].group for origin in contents.origins if origin.source in tested}
        in_test = {contents.images[origin.image].group for origin in contents.origins if origin.split == "test"}
        for image in (image for members in groups for image in members if image.group in in_test):
            image.split = "test"
        rest = [members for members in groups if members[0].group in published and members[0].group not in in_test]
        assign_splits(contents, rest, (*shares[:2], 0), plan.seed)
        groups = [members for members in groups if members[0].group not in published]
    assign_splits(contents, groups, shares, plan.seed)


def assign_splits(contents: Contents, groups: Groups, shares: Sequence[float], seed: int) -> None:
    placed = [SPLITS.index(members[0].split) if members[0].split else FREE for members in groups]
    for members, part in zip(groups, _deal(contents, groups, shares, placed, seed), strict=True):
        for image in members:
            image.split = SPLITS[part]


def _assign_folds(contents: Contents, groups: Groups, folds: int, seed: int) -> None:
    """Fold K tests on its own images, and validates on half of the next fold's."""
    placed = [members[0].fold - 1 if members[0].fold else FREE for members in groups]
    parts = _deal(contents, groups, [1] * folds, placed, seed)
    for part in range(folds):
        fold = [members for members, own in zip(groups, parts, strict=True) if own == part]
        halves = [int(not members[0].val_fold) if members[0].fold else FREE for members in fold]
        for members, half in zip(fold, _deal(contents, fold, [1, 1], halves, seed), strict=True):
            for image in members:
                image.fold, image.val_fold = part + 1, None if half else (part - 1) % folds + 1


def _deal(contents: Contents, groups: Groups, shares: Sequence[float], placed: list[int], seed: int) -> list[int]:
    if FREE not in placed:
        return placed
    counts, kinds = _tally(contents, groups)
    ties = soft_groups_between(contents, {members[0].group: row for row, members in enumerate(groups)})
    importance = np.array([_IMPORTANCE[kind] for kind in kinds], np.float32)
    return deal(counts, importance, [share / sum(shares) for share in shares], ties, np.array(placed), seed).tolist()


def _tally(contents: Contents, groups: Groups) -> tuple[Array, list[str]]:
    """How many of each thing to be shared out each group has, and each thing's kind."""
    source_of = {
        origin.image: origin.source for origin in sorted(contents.origins, key=lambda o: o.source, reverse=True)
    }
    rows_with: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, members in enumerate(groups):
        for image in members:
            if image.trainable:
                rows_with["images", ""].append(row)
                rows_with["source", source_of[image.id]].append(row)
                if not image.objects:
                    rows_with["empty", ""].append(row)
                for item in image.objects:
                    rows_with["class", item.label].append(row)
                    if item.stage:
                        rows_with["stage", item.stage].append(row)
            elif image.waiting:
                rows_with["waiting", ""].append(row)
    counts = np.zeros((len(groups), len(rows_with)), np.float32)
    for column, thing in enumerate(things := sorted(rows_with)):
        np.add.at(counts[:, column], rows_with[thing], np.float32(1))
    return counts, [kind for kind, _ in things]


def _summarise(store: Store, contents: Contents, plan: SplitPlan, notes: list[str], changed: bool) -> Summary:
    names = [f"fold {fold + 1}" for fold in range(plan.folds)] if plan.folds else list(SPLITS)
    shares = dict(zip(names, plan.ratios or [1 / len(names)] * len(names), strict=True))
    parts: dict[str, list[Image]] = {name: [] for name, share in shares.items() if share}
    for image in contents.images.values():
        if image.trainable and image.split_name:
            parts.setdefault(image.split_name, []).append(image)
    boxes = {name: Counter(item.label for image in part for item in image.objects) for name, part in parts.items()}
    totals, images = sum(boxes.values(), Counter()), sum(map(len, parts.values()))
    if rare := sorted(label for label in totals if not all(counts[label] for counts in boxes.values())):
        notes.append(f"Too few independent photos to stand in every part: {', '.join(rare)}")
    gaps = [
        (abs(boxes[n][label] / total - shares[n]), label)
        for label, total in totals.items()
        if total >= 50
        for n in parts
    ]
    if gaps and not plan.keep_test:
        notes.append(
            f"Furthest from its share, of the classes with 50 boxes: {max(gaps)[1]}, by {100 * max(gaps)[0]:.1f} points"
        )
    if waiting := sum(image.waiting for image in contents.images.values()):
        notes.append(f"{waiting} images that wait for review have a part too, but are not counted above")
    return Summary(
        title=title_for("Split", store.root, contents, changed),
        table={
            name: {
                "images": len(part),
                "percent": round(100 * len(part) / max(images, 1), 1),
                "groups": len({image.group for image in part}),
                "boxes": boxes[name].total(),
                "classes": len(boxes[name]),
            }
            for name, part in parts.items()
        },
        notes=notes,
        next_command=["curate", "augment", str(store.root), "--recipe", "tomato"],
    )
