"""`exclude` and `include`: take images out of use, and bring them back."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from leafcurate.curation.edit.changes import Before, finish
from leafcurate.curation.resolve.selection import chosen_ids, chosen_rows, columns_named
from leafcurate.curation.store import Contents, Store
from leafcurate.parallel.pool import EVERY_CORE, Workers
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import Exclusion, Placement
from leafcurate.schemas.summary import Summary

Files = set[tuple[str, str]]  # each a source's name and an image's id


def exclude(store: Store, where: str | None = None, cap: int | None = None, workers: Workers = EVERY_CORE) -> Summary:
    """Exclude the images that meet the condition or, with a cap, those of them beyond that many in a class."""
    if where is None and cap is None:
        raise UsageError("say what to exclude, with --where, --cap or both")
    if cap is not None and cap < 1:
        raise UsageError("--cap must be 1 or more")
    with store.locked():
        contents = store.read()
        before, command = Before.of(contents), ["exclude"]
        if where is not None:
            command += ["--where", where]
        if cap is not None:
            from leafcurate.curation.edit.capping import beyond_cap  # which loads the image libraries

            command += ["--cap", str(cap)]
            chosen = beyond_cap(store, contents, chosen_ids(contents, where), cap, workers)
            rows = list(_of_photos(contents, chosen, f"beyond the cap of {cap} images in a class"))
        else:
            rows = list(_meeting(contents, str(where)))
        # An image that is excluded twice keeps the first reason.
        by_target = {(row.source, row.image): row for row in (*rows, *contents.exclusions)}
        contents.exclusions = list(by_target.values())
        summary = finish(store, contents, before, command)
    if not rows:
        summary.notes.insert(0, f"No class has more than {cap} such images" if cap else _nothing_meets(contents, where))
    elif summary.table:
        summary.notes += _advice(contents, where, cap)
    return summary


def _advice(contents: Contents, where: str | None, cap: int | None) -> Iterator[str]:
    images = contents.images.values()
    if cap and not any(image.compared for image in images):
        yield "Copies of one photo may have counted twice: run `curate dedupe` before a cap"
    empty = sum(image.trainable and not image.objects for image in images)
    if empty and where and not cap and "crop" in columns_named(where):
        yield f"{empty:,} empty photos stay, as their crop is not known. --where \"annotation = 'empty'\" chooses them"
    if contents.settings.split:
        yield "The other images stay in their splits: `curate split --fresh` restores the exact ratios"


def _nothing_meets(contents: Contents, where: str | None) -> str:
    note = f"No image meets {where}"
    if where and "source" in columns_named(where):
        note += f". The sources are: {', '.join(contents.settings.sources)}"
    return note


def _meeting(contents: Contents, where: str) -> Iterator[Exclusion]:
    """A condition that names `source` takes out that source's files, and leaves other sources' copies in use."""
    reason, named = f"excluded where {where}", columns_named(where)
    if "source" not in named:
        chosen = chosen_ids(contents, where)
        if named.isdisjoint({"id", "path"}):
            chosen |= _disputed_originals(contents, chosen)
        yield from _of_photos(contents, chosen, reason)
        return
    files = _chosen_files(contents, where)
    if named == {"source"}:  # the whole source, with any file that it gains later
        for source in {source for source, _ in files}:
            yield Exclusion(reason, source=source, revision=contents.revision)
    else:
        yield from _of_files(contents, files, reason)


def _disputed_originals(contents: Contents, chosen: set[str]) -> set[str]:
    """Not wanting potatoes does not show that a photo called both potato and tomato is a tomato, so both copies go."""
    originals = filter(None, (contents.images[image_id].duplicate_of for image_id in chosen))
    return {image_id for image_id in originals if contents.images[image_id].annotation == "conflict"}


def _chosen_files(contents: Contents, where: str) -> Files:
    return set(chosen_rows(contents, where, ["source", "id"]).iter_rows())


def _of_files(contents: Contents, files: Files, reason: str) -> Iterator[Exclusion]:
    for source, image_id in files:
        if contents.images[image_id].readable:
            yield Exclusion(reason, image_id, source, contents.revision)


def _of_photos(contents: Contents, chosen: Collection[str], reason: str) -> Iterator[Exclusion]:
    """A kept image goes with its copies, so that none takes its place. A chosen duplicate goes alone."""
    gone = {row.image for row in contents.exclusions if not row.source}
    for image in contents.images.values():
        if image.in_use and (image.duplicate_of or image.id) in chosen:
            gone.add(image.id)
            yield Exclusion(reason, image.id, revision=contents.revision, copy_of=image.duplicate_of)
    others = (origin for origin in contents.origins if origin.image in chosen and origin.image not in gone)
    yield from _of_files(contents, {(origin.source, origin.image) for origin in others if not origin.excluded}, reason)


def include(store: Store, where: str) -> Summary:
    """Bring back the images that meet the condition, and that `exclude` or a review took out."""
    with store.locked():
        contents = store.read()
        before, chosen = Before.of(contents), chosen_ids(contents, where)
        if "source" in columns_named(where):
            files = _chosen_files(contents, where)
        else:
            wanted = chosen & before.excluded
            files = {(origin.source, origin.image) for origin in contents.origins if origin.image in wanted}
        withdrawn = _withdraw(contents, files)
        for review in contents.reviews:
            if review.image in chosen and review.decision == "exclude":
                review.decision, review.wrong_copy = None, False
        contents.reviews = [review for review in contents.reviews if review.decision or review.objects is not None]
        placements = _former_placements(store, contents, withdrawn)
        summary = finish(store, contents, before, ["include", "--where", where], placements)
    images = (contents.images[image_id] for image_id in chosen)
    still_out = Counter(image.reason for image in images if image.status == "excluded")
    summary.notes += [f"{count:,} stay excluded: {reason}" for reason, count in sorted(still_out.items())]
    if not chosen:
        summary.notes.insert(0, _nothing_meets(contents, where))
    return summary


def _withdraw(contents: Contents, files: Files) -> list[Exclusion]:
    """Remove the exclusions that hold these files, and return them."""
    images, sources = {image_id for _, image_id in files}, {source for source, _ in files}
    photos = {row.copy_of or row.image for row in contents.exclusions if not row.source and row.image in images}
    staying, withdrawn = list[Exclusion](), list[Exclusion]()
    for row in contents.exclusions:
        if row.source is None:
            holds_one = (row.copy_of or row.image) in photos
        elif row.image is None:
            holds_one = row.source in sources
            if holds_one:  # the rest of the source stays out, file by file
                own = {origin.image for origin in contents.origins if origin.source == row.source}
                staying += [replace(row, image=image_id) for image_id in own if (row.source, image_id) not in files]
        else:
            holds_one = (row.source, row.image) in files
        (withdrawn if holds_one else staying).append(row)
    contents.exclusions = list({(row.source, row.image): row for row in staying}.values())
    return withdrawn


def _former_placements(store: Store, contents: Contents, withdrawn: Iterable[Exclusion]) -> dict[str, Placement]:
    """A photo that a model was tested on must not come back into train, nor the reverse."""
    placements: dict[str, Placement] = {}
    for number in sorted({row.revision for row in withdrawn}):
        revision = store.revision(number)
        if revision.settings.split and revision.settings.split == contents.settings.split:
            placements |= {image.id: image.placement for image in store.images_of(revision) if image.split_name}
    return placements
