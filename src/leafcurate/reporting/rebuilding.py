"""The commands that make a dataset again from its sources."""

import shlex

from leafcurate.curation.split.command import describe
from leafcurate.curation.store import Contents, Revision, Store


def history_in_force(store: Store, contents: Contents) -> list[Revision]:
    """The changes that no `undo` has reversed, oldest first."""
    changes, revision = [], store.revision(contents.revision)
    while revision.undoes_to is not None:
        changes.append(store.revision(revision.undoes_to + 1))
        revision = store.revision(revision.undoes_to)
    return changes[::-1]


def commands_for(contents: Contents, name: str) -> list[str]:
    settings, commands = contents.settings, []
    for source, rules in settings.sources.items():
        facts = settings.facts.get(source)
        options = {"--crop": [rules.crop] if rules.crop else [], "--only": rules.only} | (
            facts.options if facts else {}
        )
        words = [word for option, values in options.items() for value in values for word in (option, value)]
        commands.append(["merge", _as_path(facts.location if facts else source), "--into", _as_path(name), *words])
    if any(image.compared for image in contents.images.values()):
        commands.append(["dedupe", _as_path(name)])
    if settings.split:
        commands.append(["split", _as_path(name), *shlex.split(describe(settings.split))])
    if recipe := settings.recipe:
        options_used = ["--recipe", recipe["name"], "--seed", str(recipe["seed"]), *["--balance"] * recipe["balance"]]
        commands.append(["augment", _as_path(name), *options_used])
    return [shlex.join(["curate", *command]) for command in commands]


def _as_path(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def caveats(contents: Contents, history: list[Revision]) -> list[str]:
    steps = [revision.command.partition(" ")[0] for revision in history]
    after_split = set(steps[steps.index("split") :]) if "split" in steps else set()
    notes = []
    if contents.reviews:
        notes.append(f"{len(contents.reviews):,} images were changed in review, which no command repeats.")
    if after_split & {"merge", "review"}:
        notes.append("The dataset changed after it was first split, so a new split may place images otherwise.")
    return notes + ["To share exactly this data, share the dataset's folder or an export."] * bool(notes)
