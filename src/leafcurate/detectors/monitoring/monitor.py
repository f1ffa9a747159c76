"""`monitor`: each tree's belief in each disease's stage, from its dated photos, and when to look again."""

import posixpath
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leafcurate.curation.examples.splits import Example, contexts_of, example_of
from leafcurate.curation.merge.command import MergeOptions
from leafcurate.curation.opening import open_data
from leafcurate.curation.store import Contents, Store
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import Network, detect
from leafcurate.detectors.models.registry import model_named
from leafcurate.detectors.monitoring.progression import (
    BUILT_IN,
    Array,
    Prior,
    diseases_of,
    likelihoods,
    observation,
    read_prior,
    step,
)
from leafcurate.detectors.states import STATES
from leafcurate.files.tables import write_csv
from leafcurate.schemas.errors import CurateError, FileError
from leafcurate.schemas.records import Object
from leafcurate.schemas.summary import Cell, Summary

_PLOTTED = 40
_NONE_SEEN = "none seen"


class Track(NamedTuple):
    plant: str
    disease: str
    days: list[date]
    beliefs: Array  # after each visit
    due: date
    seen: bool


def monitor_into(out: Path, network: Network, data: Path, sensors: list[Path], progression: Path | None) -> Summary:
    config, prior = network.config, read_prior(progression or BUILT_IN)
    unknown = sorted(prior.days.keys() - {"default", *diseases_of(config)})
    if unknown:
        raise FileError(
            progression or BUILT_IN, f"the model knows no '{unknown[0]}', only {', '.join(diseases_of(config))}"
        )
    if not diseases_of(config):
        raise CurateError("the model knows no disease to monitor")
    visits: dict[str, dict[date, list[Object]]] = defaultdict(lambda: defaultdict(list))
    options = MergeOptions(sensors=sensors, model_inputs=[sensor.name for sensor in config.sensors])
    with open_data(data, options=options) as (store, contents):
        dated, notes = _dated_photos(data, store, contents)
        for (plant, day, _), found in zip(dated, detect(network, [e for *_, e in dated], "Predicting"), strict=True):
            visits[plant][day] += found.confident(config.confidence).to_objects(config)
    learned = {} if progression else config.progressions
    tracks = []
    for plant, by_day in visits.items():
        own = [
            _track(plant, d, by_day, config, prior, np.array(learned.get(d, prior.rates(d))))
            for d in diseases_of(config)
        ]
        tracks += [t for t in own if t.seen] or [min(own, key=_urgency)._replace(disease=_NONE_SEEN)]
    tracks.sort(key=_urgency)
    if learned:
        notes.append(f"Learned from the dated series in training: how {', '.join(learned)} moves between stages")
    assumed = [disease for disease in diseases_of(config) if disease not in learned]
    if assumed:
        guesses = f"built-in guesses, for want of dated series. Edit {out / BUILT_IN.name} for --progression"
        notes.append(f"Moves between stages of {len(assumed)} diseases are assumed, from {progression or guesses}")
    if not config.stage_counts or not (model_named(config.model).stage_head or config.stage_classes):
        notes.append("This model sees no stages, so they are inferred from the time since a disease was first seen")
    return _write(out, tracks, progression, notes)


def _urgency(track: Track) -> tuple[int, date, float, str]:
    """The latest stage comes first, and within a stage the next visit that is due soonest."""
    belief = track.beliefs[-1]
    return -int(belief.argmax()), track.due, belief[0], track.plant


def _dated_photos(data: Path, store: Store, contents: Contents) -> tuple[list[tuple[str, date, Example]], list[str]]:
    origins, contexts, root = contents.origins_by_image(), contexts_of(contents), store.root.resolve()
    images = [image for image in contents.images.values() if image.in_use]
    by_folder, dated = not any(contexts[image.id].plant for image in images), []
    for image in images:
        context = contexts[image.id]
        named = zip(("plot", "tree"), context.plant or ("", ""), strict=True)
        plant = posixpath.dirname(context.place.path) if by_folder else ", ".join(f"{k} {v}" for k, v in named if v)
        if plant and image.captured:
            dated.append((plant, date.fromisoformat(image.captured[:10]), example_of(root, image, origins[image.id])))
    if not dated:
        raise FileError(
            data,
            "no photo has both a tree and a date. --sensors takes a table of file, tree and date",
        )
    notes = ["No table names the trees, so each folder is taken for one"] if by_folder else []
    left_out = len(contents.images) - len(dated)
    if left_out:
        notes.append(f"{left_out:,} photos are left out: they have no tree or date, or are excluded or unreadable")
    return dated, notes


def _track(
    plant: str, disease: str, by_day: dict[date, list[Object]], config: ModelConfig, prior: Prior, rates: Array
) -> Track:
    days, beliefs, chances = sorted(by_day), [prior.first_belief()], likelihoods(config)
    observations = [observation(by_day[day], disease) for day in days]
    for before, day, seen in zip([days[0], *days], days, observations, strict=False):
        beliefs.append(step(beliefs[-1], rates, (day - before).days, chances[:, seen]))
    due = days[-1] + timedelta(prior.days_to_next_visit(beliefs[-1], rates))
    return Track(plant, disease, days, np.array(beliefs[1:]), due, any(observations))


def _write(out: Path, tracks: list[Track], progression: Path | None, notes: list[str]) -> Summary:
    from leafcurate.detectors import plots

    rows: list[dict[str, Cell]] = [
        {
            "stage": STATES[track.beliefs[-1].argmax()],
            **dict(zip(STATES, track.beliefs[-1].round(2).tolist(), strict=True)),
            "visits": len(track.days),
            "last visit": str(track.days[-1]),
            "next visit": str(track.due),
        }
        for track in tracks
    ]
    out.mkdir(parents=True, exist_ok=True)
    write_csv(
        out / "monitor.csv",
        ["tree", "disease", *rows[0]],
        [[t.plant, t.disease, *r.values()] for t, r in zip(tracks, rows, strict=True)],
    )
    (out / BUILT_IN.name).write_bytes((progression or BUILT_IN).read_bytes())
    names = [f"{track.plant}: {track.disease}" for track in tracks]
    plots.save(
        plots.beliefs([(n, t.days, t.beliefs, t.due) for n, t in zip(names, tracks[:_PLOTTED], strict=False)]),
        out / "monitor",
    )
    plotted = f"the first {_PLOTTED} as a plot" if len(tracks) > _PLOTTED else "as a plot"
    return Summary(
        title=f"{len({track.plant for track in tracks}):,} trees or plots at their last visit, the latest stages first",
        table=dict(zip(names, rows, strict=True)),
        notes=[*notes, f"As a table: {out / 'monitor.csv'}; {plotted}: {out / 'monitor.png'}"],
    )
