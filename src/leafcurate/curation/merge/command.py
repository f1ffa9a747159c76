"""`merge`: bring sources into a dataset."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from leafcurate.converters.credits import credits_of
from leafcurate.converters.formats import read_source
from leafcurate.converters.label_map import read_label_map
from leafcurate.converters.sensor_table import SensorTable, read_sensor_table
from leafcurate.converters.source import Source, check_sources_exist, open_source
from leafcurate.curation.merge import identity, sensors, summary
from leafcurate.curation.merge.incoming import Incoming, receiving
from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.merge.labelling import Labeller
from leafcurate.curation.merge.lesion_boxes import mark_lesions
from leafcurate.curation.merge.options import MergeOptions
from leafcurate.curation.merge.origins import make_origins
from leafcurate.curation.merge.updates import replace_origins
from leafcurate.curation.resolve.annotations import resolve_annotations
from leafcurate.curation.store import Contents, Store
from leafcurate.files.encodings import TextDecoder
from leafcurate.files.text import read_yaml
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.names import squash
from leafcurate.schemas.records import Finding, Setting
from leafcurate.schemas.settings import Credit, LabelRules, SourceFacts
from leafcurate.schemas.summary import Summary
from leafcurate.schemas.taxonomy import Taxonomy, TaxonomyFile

__all__ = ["FAULTS", "MergeOptions", "merge"]

FAULTS = (
    "unreadable",
    "refused",
    "broken_annotation",
    "missing_image",
    "dropped_box",
    "clipped_box",
    "declared_size",
    "held_back",
    "unread_labels",
)


def merge(store: Store, locations: Sequence[Path], options: MergeOptions) -> Summary:
    locations = list({location.resolve(): location for location in locations}.values())
    options.check(len(locations))
    check_sources_exist(locations)
    for location in locations:
        identity.check_is_outside_datasets(location)
    # The user's own files are read first, so that a mistake in one is told at once.
    decoder = TextDecoder(options.encoding)
    renames = read_label_map(options.label_map, decoder) if options.label_map else {}
    taxonomy = read_yaml(options.taxonomy, TaxonomyFile, decoder) if options.taxonomy else None
    tables = [read_sensor_table(path, options.model_inputs, decoder) for path in options.sensors]
    with store.locked(create=True), receiving(store.root, options.workers) as incoming:
        contents = store.read(store.head(or_unborn=True).number)
        if taxonomy and taxonomy not in contents.settings.taxonomies:
            contents.settings.taxonomies.append(taxonomy)
        job = _Merge(store, incoming, contents, options, renames)
        for location in locations:
            job.add(location)
        job.join_sensors(tables, decoder)
        notes = job.notes + summary.encoding_notes({Path(path).name: name for path, name in decoder.guesses.items()})
        unused = [name for name in renames if squash(name) not in job.used_renames]
        if unused:
            notes.append(f"--map names that no source has: {', '.join(unused)}")
        _check_something_is_left(contents, job.names)
        notes += resolve_annotations(contents)
        incoming.admit(contents.images)
        changed = store.commit(contents, shlex.join(["merge", *job.names]))
    return summary.summarise(store.root, contents, job.names, notes, changed)


class _Merge:
    def __init__(
        self,
        store: Store,
        incoming: Incoming,
        contents: Contents,
        options: MergeOptions,
        renames: dict[str, str | None],
    ) -> None:
        self.store, self.incoming, self.contents = store, incoming, contents
        self.options, self.renames = options, renames
        self.names: list[str] = []
        self.notes: list[str] = []
        self.used_renames: set[str] = set()
        self.taxonomy = Taxonomy(*contents.settings.taxonomies)
        self.merged_at = 1 + max((origin.merged_at for origin in contents.origins), default=0)

    def add(self, location: Path) -> None:
        # Which source this is shows only once it is read, so it is read as the one that lay here was.
        likely = self.options.name or identity.last_merged_from(location, self.store.root, self.contents)
        stated = self._stated(likely)
        encoding, as_is = _word(stated, "--encoding"), "--as-is" in stated
        with open_source(location, self.store.scratch, encoding, self.options.workers, as_is=as_is) as source:
            self._pass_over_own_tables(source, stated)
            self._add(source, location)

    def _add(self, source: Source, location: Path) -> None:
        contents = self.contents
        self.incoming.expect(source)
        entries, formats = read_source(source, self.options.format)
        self._stop_if_strict(source.findings)
        # It may turn out to be any earlier source, whose --setting then holds.
        may_be_stated = [_word(self._stated(name), "--setting") for name in (None, *contents.settings.sources)]
        intakes = self.incoming.take(source, entries, stated_lab="lab" in may_be_stated)

        found = identity.identify(location, self.store.root, source.name, entries, intakes)
        name = identity.name_for(found, contents, self.options.name, self.names)
        merged_before = name in contents.settings.sources
        stated = self._stated(name)
        in_dataset = {item.label for origin in contents.origins for item in origin.objects}
        labeller = Labeller(self.taxonomy, self._label_rules(name), source, entries, in_dataset)
        setting = cast(Setting | None, _word(stated, "--setting"))
        origins = make_origins(source, entries, intakes, labeller, setting, "--as-is" in stated)
        lesion_labels = mark_lesions(origins, intakes, _word(stated, "--boxes"))
        self._stop_if_strict(source.findings)
        _check_readable(source, intakes)

        for origin in origins:
            origin.source = name
        for finding in source.findings:
            finding.source = name
        for intake in intakes:
            contents.images.setdefault(intake.image.id, intake.image)
        contents.findings = [finding for finding in contents.findings if finding.source != name] + source.findings
        changes = replace_origins(contents, name, origins, self.merged_at)
        facts = SourceFacts(location=found.location, credits=_credited(credits_of(source, formats, entries), stated))
        facts.options = stated
        identity.remember(found, name, facts, contents, named=bool(self.options.name))

        self.names.append(name)
        self.used_renames |= labeller.used_renames
        self.notes.append(
            summary.source_note(name, formats, changes if merged_before else None, origins, labeller.assumed_crop)
        )
        if not (merged_before or self.options.name) and name != source.name:
            self.notes.append(summary.namesake_note(name, source.name))
        if lesion_labels and "--boxes" not in stated:
            self.notes.append(f"{name}: the boxes of {', '.join(lesion_labels)} mark lesions (--boxes overrides)")
        self.notes += summary.encoding_notes(
            {f"{name}/{path}": guess for path, guess in source.guessed_encodings.items()}
        )

    def join_sensors(self, tables: list[SensorTable], decoder: TextDecoder) -> None:
        inputs = {column for name in self.names for column in self._stated(name).get("--model-input", [])}
        if inputs != set(self.options.model_inputs):
            tables = [read_sensor_table(path, inputs, decoder) for path in self.options.sensors]
        for table in tables:
            self.notes += [sensors.join(self.contents, table, self.names), summary.columns_note(table)]
        self.notes += summary.unknown_input_notes(self.options.model_inputs, tables)

    def _stated(self, name: str | None) -> dict[str, list[str]]:
        facts = self.contents.settings.facts.get(name or "")
        return (facts.options if facts else {}) | self.options.stated()

    def _label_rules(self, name: str) -> LabelRules:
        sources = self.contents.settings.sources
        earlier = sources.get(name, LabelRules())
        sources[name] = LabelRules(
            crop=self.options.crop or earlier.crop,
            renames=self.renames or earlier.renames,
            only=list(self.options.only) or earlier.only,
        )
        return sources[name]

    def _pass_over_own_tables(self, source: Source, stated: dict[str, list[str]]) -> None:
        """A --sensors or --map file may lie inside the source, and is none of its annotations."""
        not_repeated = stated.keys() - self.options.stated().keys()
        remembered = {name for option in {"--sensors", "--map"} & not_repeated for name in stated[option]}
        if remembered:
            source.read_files |= {path for path in source.files if path.rpartition("/")[2] in remembered}
        for path in filter(None, (*self.options.sensors, self.options.label_map)):
            if path.resolve().is_relative_to(source.root):
                source.read_files.add(path.resolve().relative_to(source.root).as_posix())

    def _stop_if_strict(self, findings: list[Finding]) -> None:
        faults = [finding for finding in findings if finding.kind in FAULTS]
        if self.options.strict and faults:
            raise CurateError(f"{faults[0].where}: {faults[0].cause}. --strict: the dataset is unchanged")


def _word(stated: dict[str, list[str]], option: str) -> str | None:
    return stated[option][0] if option in stated else None


def _credited(found: list[Credit], stated: dict[str, list[str]]) -> list[Credit]:
    authors, licence = _word(stated, "--credit"), _word(stated, "--licence")
    return [Credit(authors or credit.authors, licence or credit.licence, credit.source) for credit in found]


def _check_readable(source: Source, intakes: list[Intake]) -> None:
    if not any(intake.image.readable for intake in intakes):
        first = next(finding for finding in source.findings if finding.kind == "unreadable")
        raise FileError(source.name, f"none of its {len(intakes)} images can be read. {first.path}: {first.cause}")


def _check_something_is_left(contents: Contents, names: list[str]) -> None:
    origins = [
        origin for origin in contents.origins if origin.source in names and contents.images[origin.image].readable
    ]
    if all(origin.excluded for origin in origins):
        reasons = sorted({origin.excluded for origin in origins if origin.excluded})
        labels = sorted({label for origin in origins for label in origin.labels})
        raise CurateError(f"no image is left: {'; '.join(reasons)}. The labels found are: {', '.join(labels)}")
