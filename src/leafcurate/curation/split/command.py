"""`split`: assign whole groups to train, val and test, or to folds."""

import shlex
from collections.abc import Sequence

import numpy as np

from leafcurate.curation.dedupe.command import find_matches
from leafcurate.curation.resolve.annotations import after_placing, resolve_annotations
from leafcurate.curation.resolve.groups import BUILT_IN_FIELDS, by_group
from leafcurate.curation.resolve.published import fixed_test_images
from leafcurate.curation.split.balance import UNASSIGNED, assign_groups
from leafcurate.curation.split.counts import count_groups
from leafcurate.curation.split.soft_links import soft_links_between
from leafcurate.curation.split.summary import summarise
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import Workers
from leafcurate.schemas.errors import CurateError, UsageError
from leafcurate.schemas.records import SPLITS, Image
from leafcurate.schemas.settings import SplitPlan, split_plan
from leafcurate.schemas.summary import Summary

Groups = list[list[Image]]
_VALIDATES, _TRAINS = 0, 1  # the two halves of a fold, as the fold before it uses them


def split(
    store: Store,
    ratios: str | Sequence[float] | None,
    folds: int | None,
    seed: int | None,
    group_by: Sequence[str],
    keep_test: bool,
    fresh: bool,
    workers: Workers,
    test_sources: Sequence[str] = (),
) -> Summary:
    """Under the plan in force, only newcomers are placed. Another plan, or `fresh`, assigns every image again."""
    with store.locked():
        contents = store.read()
        earlier = contents.settings.split
        plan = split_plan(ratios, folds, seed, group_by, keep_test, None if fresh else earlier, test_sources)
        _check(contents, plan)
        notes = []
        if fresh or plan != earlier:
            if earlier:
                notes.append(
                    "This replaces the earlier split: do not score older models on it. `curate undo` restores it"
                )
            for image in contents.images.values():
                image.split = image.fold = image.val_fold = None
        contents.settings.split = plan
        notes += resolve_annotations(contents) + find_matches(store, contents, workers)
        _check_test_sources_are_left(contents, plan)
        assign(contents, plan)
        notes += [note for note in after_placing(contents) if note not in notes]
        changed = store.commit(contents, f"split {describe(plan)}")
    return summarise(store, contents, plan, notes, changed)


def describe(plan: SplitPlan) -> str:
    """As the options of `curate split`."""
    if plan.folds:
        words = ["--folds", str(plan.folds)]
    else:
        words = ["--ratios", ":".join(f"{10 * share:.4g}" for share in plan.ratios or ())]
    words += ["--seed", str(plan.seed)]
    for field in plan.group_by:
        words += ["--group-by", field]
    if plan.keep_test:
        words.append("--keep-test")
    for source in plan.test_sources:
        words += ["--test-source", source]
    return shlex.join(words)


def _check(contents: Contents, plan: SplitPlan) -> None:
    if not any(image.in_use for image in contents.images.values()):
        raise CurateError("the dataset has no images to split")
    fields = {key.name for origin in contents.origins for key in origin.keys} | set(BUILT_IN_FIELDS)
    for field in plan.group_by:
        if field not in fields:
            raise UsageError(f"no image has a '{field}' to group by. This dataset has: {', '.join(sorted(fields))}")
    if plan.keep_test and not any(origin.split == "test" for origin in contents.origins):
        raise CurateError("--keep-test: no source came with a test split")
    sources = contents.settings.sources
    for source in plan.test_sources:
        if source not in sources:
            raise UsageError(f"--test-source: there is no source '{source}'. This dataset has: {', '.join(sources)}")


def _check_test_sources_are_left(contents: Contents, plan: SplitPlan) -> None:
    if not plan.test_sources:
        return
    fixed = fixed_test_images(contents)
    in_test = {image.id in fixed for image in contents.images.values() if image.status == "kept"}
    if True not in in_test:
        raise CurateError(
            f"--test-source: every image of {', '.join(plan.test_sources)} is excluded. "
            "Name another source, or give --fresh to hold none out"
        )
    if False not in in_test:
        raise CurateError(f"--test-source: without {', '.join(plan.test_sources)}, no image is left to train on")


def assign(contents: Contents, plan: SplitPlan) -> None:
    """Give a split, or a fold, to every group that has none."""
    in_use = (image for image in contents.images.values() if image.in_use)
    groups = sorted(by_group(in_use).values(), key=lambda members: members[0].group)
    shares = plan.ratios or [1.0] * (plan.folds or 1)
    if len(groups) < np.count_nonzero(shares):
        raise CurateError(
            f"only {len(groups)} independent groups of images, too few for {np.count_nonzero(shares)} splits: "
            "copies, and photos of one leaf, tree or plot, must stay together"
        )
    if plan.folds:
        _assign_folds(contents, groups, plan.folds, plan.seed)
    elif plan.keep_test or plan.test_sources:
        _assign_around_fixed_test(contents, groups, shares, plan)
    else:
        assign_splits(contents, groups, shares, plan.seed)


def _assign_around_fixed_test(contents: Contents, groups: Groups, shares: Sequence[float], plan: SplitPlan) -> None:
    """A source whose test photos are fixed adds no others to test. With a source held out, no other source does."""
    in_test = {contents.images[image_id].group for image_id in fixed_test_images(contents)}
    with_own_test = {origin.source for origin in contents.origins if origin.split == "test"}
    barred_from_test = {
        contents.images[origin.image].group
        for origin in contents.origins
        if plan.test_sources or origin.source in with_own_test
    }
    train_or_val, anywhere = [], []
    for members in groups:
        if members[0].group in in_test:
            for image in members:
                image.split = "test"
        elif members[0].group in barred_from_test:
            train_or_val.append(members)
        else:
            anywhere.append(members)
    assign_splits(contents, train_or_val, (*shares[:2], 0), plan.seed)
    assign_splits(contents, anywhere, shares, plan.seed)


def assign_splits(contents: Contents, groups: Groups, shares: Sequence[float], seed: int) -> None:
    fixed = [SPLITS.index(members[0].split) if members[0].split else UNASSIGNED for members in groups]
    for members, number in zip(groups, _balanced(contents, groups, shares, fixed, seed), strict=True):
        for image in members:
            image.split = SPLITS[number]


def _assign_folds(contents: Contents, groups: Groups, folds: int, seed: int) -> None:
    """Fold K tests on its own images, and validates on half of the next fold's."""
    fixed = [members[0].fold - 1 if members[0].fold else UNASSIGNED for members in groups]
    numbers = _balanced(contents, groups, [1] * folds, fixed, seed)
    for fold in range(1, folds + 1):
        own = [members for members, number in zip(groups, numbers, strict=True) if number == fold - 1]
        halves = _balanced(contents, own, [1, 1], [_half_of(members[0]) for members in own], seed)
        fold_before = fold - 1 or folds
        for members, half in zip(own, halves, strict=True):
            for image in members:
                image.fold, image.val_fold = fold, fold_before if half == _VALIDATES else None


def _half_of(image: Image) -> int:
    if not image.fold:
        return UNASSIGNED
    return _VALIDATES if image.val_fold else _TRAINS


def _balanced(contents: Contents, groups: Groups, shares: Sequence[float], fixed: list[int], seed: int) -> list[int]:
    """For each group, a position in `shares`."""
    if UNASSIGNED not in fixed:
        return fixed
    counts, importance = count_groups(contents, groups)
    links = soft_links_between(contents, {members[0].group: row for row, members in enumerate(groups)})
    fractions = [share / sum(shares) for share in shares]
    return assign_groups(counts, importance, fractions, links, np.array(fixed), seed).tolist()
