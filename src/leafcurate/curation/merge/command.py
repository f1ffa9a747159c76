"""`merge`: bring sources into a dataset."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from msgspec import Struct

from leafcurate.converters.credits import credits_of
from leafcurate.converters.entries import Entry
from leafcurate.converters.formats import read_source
from leafcurate.converters.label_map import read_label_map
from leafcurate.converters.sensor_table import read_sensor_table
from leafcurate.converters.source import Source, check_sources_exist, open_source
from leafcurate.curation.merge import sensors
from leafcurate.curation.merge.incoming import Incoming, receiving
from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.merge.labelling import Labeller
from leafcurate.curation.merge.origins import make_origins
from leafcurate.curation.merge.summary import summarise
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.store import Contents, Store
from leafcurate.files.text import read_yaml
from leafcurate.parallel.pool import EVERY_CORE, Workers
from leafcurate.schemas.errors import CurateError, FileError, UsageError
from leafcurate.schemas.exclusions import REPLACED
from leafcurate.schemas.records import Finding, Origin
from leafcurate.schemas.settings import Credit, LabelRules, SourceFacts
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.taxonomy import Taxonomy, TaxonomyFile, squash

FAULTS = ("unreadable", "refused", "broken_annotation", "missing_image", "dropped_box", "clipped_box", "declared_size")


class MergeOptions(Struct, kw_only=True):
    name: str | None = None
    encoding: str | None = None
    setting: str | None = None
    boxes: str | None = None
    model_inputs: Sequence[str] = ()
    as_is: bool = False
    format: str | None = None
    crop: str | None = None
    label_map: Path | None = None
    only: Sequence[str] = ()
    taxonomy: Path | None = None
    sensors: Sequence[Path] = ()
    strict: bool = False
    credit: str | None = None
    licence: str | None = None
    workers: Workers = EVERY_CORE


def merge(store: Store, locations: Sequence[Path], options: MergeOptions) -> Summary:
    if not locations:
        raise UsageError("name at least one source")
    check_sources_exist(locations)
    locations = list({location.resolve(): location for location in locations}.values())
    renames = read_label_map(options.label_map) if options.label_map else {}
    sensor_tables = [read_sensor_table(path) for path in options.sensors]
    with store.locked(create=True), receiving(store.root, options.workers) as incoming:
        job = _Merge(incoming, store.read(store.head(or_unborn=True).number), options, renames)
        for location in locations:
            with open_source(location, store.scratch) as source:
                job.add(source, Path(os.path.abspath(location)).name)  # noqa: PTH100
        contents, notes = job.contents, job.notes
        if unused := [name for name in renames if squash(name) not in job.used_renames]:
            notes.append(f"--map names that no source has: {', '.join(unused)}")
        for table in sensor_tables:
            notes.append(sensors.join(contents, table, job.names))
        notes += resolve_annotations(contents)
        _check_something_is_left(contents, job.names)
        incoming.admit(contents.images)
        changed = store.commit(contents, shlex.join(["merge", *job.names]))
    return summarise(store.root, contents, job.names, notes, changed)


class _Merge:
    def __init__(
        self, incoming: Incoming, contents: Contents, options: MergeOptions, renames: dict[str, str | None]
    ) -> None:
        self.incoming, self.contents, self.options, self.renames = incoming, contents, options, renames
        self.names: list[str] = []
        self.notes: list[str] = []
        self.used_renames: set[str] = set()
        additions = contents.settings.taxonomies
        if options.taxonomy and (addition := read_yaml(options.taxonomy, TaxonomyFile)) not in additions:
            additions.append(addition)
        self.taxonomy = Taxonomy(*additions)

    def add(self, source: Source, location: str) -> None:
        self.incoming.expect(source)
        tables = (path.resolve() for path in (*self.options.sensors, self.options.label_map) if path)
        source.read_files |= {
            path.relative_to(source.root).as_posix() for path in tables if source.root in path.parents
        }
        entries, formats = read_source(source, self.options.format)
        self._stop_if_strict(source.findings)
        intakes = self.incoming.take(source, entries)
        name = self._name_for(source, entries, intakes)
        earlier = self.contents.settings.sources.get(name, LabelRules())
        rules = self.contents.settings.sources[name] = LabelRules(
            crop=self.options.crop or earlier.crop,
            renames=self.renames or earlier.renames,
            only=list(self.options.only) or earlier.only,
        )
        self._note_facts(name, location, credits_of(source, formats, entries))
        in_dataset = {item.label for origin in self.contents.origins for item in origin.objects}
        labeller = Labeller(self.taxonomy, rules, source, entries, in_dataset)
        origins = make_origins(source, entries, intakes, labeller)
        self._stop_if_strict(source.findings)
        _check_readable(source, intakes)
        for origin in origins:
            origin.source = name
        for finding in source.findings:
            finding.source = name
        for intake in intakes:
            self.contents.images.setdefault(intake.image.id, intake.image)
        self.contents.findings = [
            finding for finding in self.contents.findings if finding.source != name
        ] + source.findings
        facts = [f"read as {' and '.join(formats)}", *self._replace_origins(name, origins)]
        if labeller.assumed_crop:
            facts.append(f"names without a crop taken as {labeller.assumed_crop} (--crop overrides)")
        self.notes.append(f"{name}: {'; '.join(facts)}")
        self.names.append(name)
        self.used_renames |= labeller.used_renames

    def _note_facts(self, name: str, location: str, found: list[Credit]) -> None:
        """As with the label rules, an option that is not repeated stays as it was."""
        options, facts = self.options, self.contents.settings.facts
        files = {"--map": [options.label_map], "--taxonomy": [options.taxonomy], "--sensors": options.sensors}
        words = {"--format": options.format, "--credit": options.credit, "--licence": options.licence}
        stated = dict(facts[name].options) if name in facts else {}
        stated |= {option: [path.name for path in paths if path] for option, paths in files.items() if any(paths)}
        stated |= {option: [word] for option, word in words.items() if word}
        authors, licence = (stated.get(option, [""])[0] for option in ("--credit", "--licence"))
        credits = [Credit(authors or credit.authors, licence or credit.licence, credit.source) for credit in found]
        facts[name] = SourceFacts(location=location, credits=credits, options=stated)

    def _name_for(self, source: Source, entries: list[Entry], intakes: list[Intake]) -> str:
        """Two folders may share a name. One is the other again only if their files are mostly the same."""
        now = {entry.path: intake.image.id for entry, intake in zip(entries, intakes, strict=True)}
        images = set(now.values())
        for number in count(1):
            name = source.name if number == 1 else f"{source.name}-{number}"
            if name not in self.contents.settings.sources:
                break
            earlier = [o for o in self.contents.origins if o.source == name and o.excluded != REPLACED]
            same = sum(origin.image in images for origin in earlier)
            other = sum(
                o.path in now and o.image not in images and self.contents.images[o.image].readable for o in earlier
            )
            if name not in self.names and same and same >= other:
                break
        return name

    def _replace_origins(self, name: str, origins: list[Origin]) -> list[str]:
        """Put in a source's origins as they are now, and say how they differ from before."""
        earlier = {(origin.path, origin.image): origin for origin in self.contents.origins if origin.source == name}
        paths, images = {origin.path for origin in origins}, {origin.image for origin in origins}
        merged_before, changes = bool(earlier), Counter[str]()
        for origin in origins:
            if before := earlier.pop((origin.path, origin.image), None):
                sensors.carry_over(before, origin)
            if before != origin:
                changes["changed" if before else "new"] += 1
        leftovers = []
        for origin in earlier.values():
            if origin.image in images or not self.contents.images[origin.image].readable:
                continue  # renamed, or a broken file since mended or removed
            if origin.excluded != REPLACED:
                changes["replaced" if origin.path in paths else "gone from the source but kept"] += 1
                origin.excluded = REPLACED if origin.path in paths else origin.excluded
            leftovers.append(origin)
        self.contents.origins = (
            [origin for origin in self.contents.origins if origin.source != name] + origins + leftovers
        )
        return [", ".join(f"{n} {change}" for change, n in changes.items()) or "unchanged"] if merged_before else []

    def _stop_if_strict(self, findings: list[Finding]) -> None:
        if self.options.strict and (fault := next((f for f in findings if f.kind in FAULTS), None)):
            raise CurateError(f"{fault.where}: {fault.cause}. --strict: the dataset is unchanged")


def _check_readable(source: Source, intakes: list[Intake]) -> None:
    if not any(intake.image.readable for intake in intakes):
        first = next(finding for finding in source.findings if finding.kind == "unreadable")
        raise FileError(source.name, f"none of its {len(intakes)} images can be read. {first.path}: {first.cause}")


def _check_something_is_left(contents: Contents, names: list[str]) -> None:
    origins = [origin for origin in contents.origins if origin.source in names]
    if not any(contents.images[origin.image].in_use for origin in origins):
        reasons = sorted({origin.excluded for origin in origins if origin.excluded})
        labels = sorted({label for origin in origins for label in origin.labels})
        raise CurateError(f"no image is left: {'; '.join(reasons)}. The labels found are: {', '.join(labels)}")
