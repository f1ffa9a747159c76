"""Whatever stops a command, there is the old state or the new one, and the same command then finishes the job."""

import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import KILLED, curate, encoded, field_files, hashes, merged, picture, write

from leafcurate import CurateError, Dataset
from leafcurate.curation.export.folder import replacing

FAULTY = Path(__file__).parents[2] / "faulty.py"
UNFINISHED = "leafcurate-export-UNFINISHED.json"
# Each command, its Python call, and how often it is killed.
COMMANDS = {
    "merge first --into leaves": (lambda leaves, at: leaves.merge(at / "first"), 8),
    "merge later --into leaves": (lambda leaves, at: leaves.merge(at / "later"), 7),
    "dedupe leaves": (lambda leaves, at: leaves.dedupe(), 6),
    "split leaves": (lambda leaves, at: leaves.split(), 5),
    "export leaves out --format voc": (lambda leaves, at: leaves.export(at / "out", "voc"), 3),
    "augment leaves --recipe tomato": (lambda leaves, at: leaves.augment("tomato"), 5),
    "export leaves out": (lambda leaves, at: leaves.export(at / "out"), 12),
    "undo leaves": (lambda leaves, at: leaves.undo(), 4),
}


def state(folder):
    """Tables are named by their content, and images by theirs."""
    try:
        head, images = (leaves := Dataset(folder / "leaves")).log()[0], leaves.images()
    except CurateError as error:
        assert any(cause in str(error) for cause in ("no such dataset", "not a dataset", "has not finished"))
        return None, exported(folder)
    stored = hashes(leaves.path)
    assert all(stored[image.file].startswith(image.id) for image in images)
    for facts in head.settings.facts.values():
        facts.locations = []  # each run has a folder of its own
    return (head.number, head.tables, head.settings), exported(folder)


def exported(folder):
    return {name: digest for name, digest in hashes(folder / "out").items() if not name.startswith(".")}


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    """The working folder as each command finds it."""
    root = tmp_path_factory.mktemp("faults")
    copy = {"copy.jpg": encoded(picture(0, (200, 160)).rotate(180))}
    now = write(root / "now", {f"first/{name}": data for name, data in field_files(range(4), size=(200, 160)).items()})
    write(now / "later", field_files([5, 6]) | copy)
    folders = {}
    for command, (call, _) in COMMANDS.items():
        folders[command] = shutil.copytree(now, root / command)
        call(Dataset(now / "leaves"), now)
        if (now / "out").exists():
            write(now / "out", {"images/train/mine.png": "mine"})
    return folders


@pytest.mark.parametrize("command", COMMANDS)
def test_kills_interrupts_and_a_full_disk_lose_nothing(tmp_path, before, command):
    def run(fault, number):
        folder = shutil.copytree(before[command], tmp_path / f"{fault}-{number}")
        arguments = [sys.executable, FAULTY, fault, str(number), *command.split()]
        return folder, subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)

    (call, kills), rng = COMMANDS[command], random.Random(command)
    with ThreadPoolExecutor(2) as threads:
        whole = list(threads.map(run, ("kill", "full"), (0, 0)))
        changes, writes = (int(done.stdout.split()[-1]) for _, done in whole)
        moments = range(changes // 2 if command == "export leaves out" else 1, changes + 1)  # its swap comes late
        faults = [("kill", number) for number in rng.sample(moments, kills)]
        faults += [("interrupt", rng.choice(moments)), ("full", rng.randint(1, writes))]
        outcomes = list(threads.map(run, *zip(*faults, strict=True)))
    old, new = state(before[command]), state(whole[0][0])
    assert old != new
    for (fault, _), (folder, done) in zip(faults, outcomes, strict=True):
        assert done.returncode == {"kill": KILLED, "interrupt": 130, "full": 1}[fault], done.stderr
        assert "Traceback" not in done.stderr
        assert fault != "full" or "No space left" in done.stderr
        now = state(folder)
        if now[1].pop(UNFINISHED, None):
            check_half_swapped(folder, now[1], old[1], new[1])
        else:
            assert now in (old, new)
        if now[0] == old[0]:
            call(Dataset(folder / "leaves"), folder)
        assert state(folder) == new


def check_half_swapped(folder, now, old, new):
    assert now.get("images/train/mine.png") == old.get("images/train/mine.png")
    if "data.yaml" in now or any(name.startswith("annotations/") for name in now):
        manifest = "leafcurate-export.json"
        assert any(now | {manifest: whole.get(manifest)} == whole for whole in (old, new))
    with pytest.raises(CurateError, match="was cut short"):
        Dataset(folder / "other").merge(folder / "out")


def test_a_write_that_fails_midway_leaves_the_dataset_as_it_was(tmp_path):
    resource = pytest.importorskip("resource", reason="only POSIX can limit a file's size")
    dataset = merged(tmp_path, field_files([0]))
    unchanged, source = hashes(dataset.path), write(tmp_path / "more", field_files([1], size=(800, 600)))
    done = subprocess.run(
        [sys.executable, "-m", "leafcurate", "merge", source, "--into", dataset.path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert (done.returncode, done.stderr) == (1, f"Error: {dataset.path}: File too large\n")
    assert hashes(dataset.path) == unchanged


def test_merges_at_once_each_land_whole_or_are_turned_away(tmp_path):
    sources = [write(tmp_path / f"s{n}", field_files(range(10 * n, 10 * n + 5))) for n in range(3)]
    with ThreadPoolExecutor(3) as threads:
        runs = list(threads.map(lambda source: curate("merge", source, "--into", tmp_path / "leaves"), sources))
    landed = [source.name for source, done in zip(sources, runs, strict=True) if done.returncode == 0]
    assert all(done.returncode == 0 or "another command" in done.stderr for done in runs)
    assert state(tmp_path)[0][0] == len(landed)
    assert sorted(image.origins[0].source for image in Dataset(tmp_path / "leaves").images()) == sorted(landed * 5)


def test_a_second_export_into_one_folder_is_turned_away(tmp_path, leaves):
    with replacing(tmp_path / "out") as staging:
        write(staging, {"first.txt": "whole"})
        with pytest.raises(CurateError, match="another export"):
            leaves.export(tmp_path / "out")
    assert list(hashes(tmp_path / "out")) == ["first.txt"]
