"""Labelling with a detector that learned from drawn boxes: the user's run, or one that is trained for the purpose."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from leafcurate.curation.examples.splits import Example, example_of, split_of
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.curation.store import Contents, Store
from leafcurate.curation.store.locks import take_lock
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.evaluation.held_out import unseen_examples
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.labelling.finder import Candidates, Finder, candidates_from
from leafcurate.detectors.run_record import METRICS, data_record, weights_checksum
from leafcurate.detectors.training.job import UNFINISHED, digest_of
from leafcurate.files.content_id import content_id
from leafcurate.schemas.errors import FileError, blaming
from leafcurate.schemas.records import STAGES, Labeller

MODEL = "aslvn"  # the quickest to learn from few photos, and its weights need only Hugging Face
DEFAULT_MINUTES = 10
_RUNS = "cache/labelling"
_USUAL_THRESHOLD = 0.25  # on PlantDoc's val, a box of about this score is right half the time


def train_labeller(store: Store, drawn: TrainingData, minutes: float | None) -> Path:
    """The run stays in the dataset's cache, so the same drawn boxes are not learned twice. A stopped one goes on."""
    from leafcurate.detectors.training.fitting import fit

    options = TrainOptions(model=MODEL, minutes=minutes or DEFAULT_MINUTES)
    runs = store.root / _RUNS
    run = runs / content_id(f"{digest_of(drawn)} {options.minutes:g}".encode())
    busy = FileError(store.root, "another `curate label` is training on this dataset")
    with blaming(runs), take_lock(runs / ".lock", 0, busy):
        if not (run / METRICS).is_file():
            (run / UNFINISHED).mkdir(parents=True, exist_ok=True)
            fit(drawn, store.root, options, run, None)
        for outdated in (run / UNFINISHED, *(folder for folder in runs.iterdir() if folder.is_dir() and folder != run)):
            shutil.rmtree(outdated, ignore_errors=True)
    return run


def finder_from(run: Path, name: str, store: Store, contents: Contents, data: TrainingData) -> Finder:
    train, val, notes = _seen_by(run, store, contents, data)
    labeller = Labeller(weights_checksum(run), name, train, val)
    network = load_network(run)
    config = network.config
    diseases = {config.disease(label, stage) for label in config.classes for stage in STAGES}

    def find(photos: Sequence[Example]) -> Iterator[Candidates]:
        for found in detect(network, photos, "Finding boxes"):
            yield candidates_from(found.boxes, found.scores, found.classes)

    return Finder(labeller, find, diseases, _USUAL_THRESHOLD, notes)


def _seen_by(run: Path, store: Store, contents: Contents, data: TrainingData) -> tuple[list[str], list[str], list[str]]:
    """The images that trained the run and those that chose its weights, with their copies here; and notes.

    A run that has seen what is held out is refused.
    """
    records = data_record(run).with_earlier()
    if not all(record.train for record in records):
        raise FileError(run, "nothing says what it was trained on, so it may have seen the test split: leave out --run")
    origins, root = contents.origins_by_image(), store.root.resolve()
    images = [image for image in contents.images.values() if image.in_use]
    photos = [example_of(root, image, origins[image.id]) for image in images]
    seen = {}
    for role in ("train", "val"):
        in_role = [replace(record, train=getattr(record, role), val=[]) for record in records]
        unseen, _ = unseen_examples(photos, "train", data, in_role)
        seen[role] = {photo.id for photo in photos} - {photo.id for photo in unseen}
    for split, known in (("test", seen["train"] | seen["val"]), ("val", seen["train"])):
        count = sum(image.id in known and split_of(image, None) == split for image in images)
        if count:
            raise FileError(
                run,
                f"has seen {count:,} photos of the {split} split of {store.root}, or copies of them, and its boxes "
                "would pass that on to training. Leave out --run, and `label` trains a detector that has not",
            )
    train = seen["train"].union(*(record.train for record in records))
    val = seen["val"].union(*(record.val for record in records))
    elsewhere = {record.path for record in records if not data.contexts.keys() >= {*record.train, *record.val}}
    gone = sorted(path for path in elsewhere if path and not Path(path).exists())
    notes = [f"The run's data is no longer at {path}, so only exact copies of it were looked for" for path in gone]
    return sorted(train), sorted(val), notes
