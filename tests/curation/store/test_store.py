import shutil

import filelock
import polars as pl
import pytest
from support import field_files, hashes, merged, write

from leafcurate import CurateError, Dataset


def test_undo_steps_back_through_each_change_and_is_logged(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    states = [[], dataset.images()]
    dataset.split()
    states.append(dataset.images())
    dataset.merge(write(tmp_path / "more", field_files([11])))
    for state in reversed(states):
        dataset.undo()
        assert dataset.images() == state
    with pytest.raises(CurateError, match="no change left"):
        dataset.undo()
    assert [revision.command for revision in dataset.log()][:4] == ["undo 1", "undo 2", "undo 3", "merge more"]


def test_a_change_after_an_undo_is_undone_first(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    dataset.undo()
    dataset.split(folds=3)
    assert "--folds 3" in dataset.undo().title
    assert "merge source" in dataset.undo().title


def test_a_moved_dataset_works_without_its_sources_or_cache(tmp_path):
    dataset = merged(tmp_path, field_files(range(10)))
    dataset.split()
    shutil.rmtree(tmp_path / "source")
    shutil.rmtree(dataset.path / "cache")
    moved = Dataset(dataset.path.rename(tmp_path / "elsewhere"))
    moved.merge(write(tmp_path / "more", field_files([11])))
    moved.split()
    assert sum(row["images"] for row in moved.export(tmp_path / "out").table.values()) == 11


def test_any_tool_can_read_the_tables(leaves):
    images = pl.read_parquet(leaves.path / leaves.log()[0].tables["images"])
    assert sorted(images["id"]) == sorted(image.id for image in leaves.images())


def test_a_second_writer_is_turned_away_while_readers_go_on(leaves):
    with filelock.FileLock(leaves.path / ".lock"):
        assert leaves.images()
        with pytest.raises(CurateError, match="another command"):
            leaves.undo()


def test_a_newer_format_is_refused(leaves):
    write(leaves.path, {"leafcurate-dataset.json": {"format_version": 99, "revision": 1}})
    with pytest.raises(CurateError, match="format version 99"):
        leaves.images()


def test_a_folder_that_is_not_a_dataset_is_left_alone(tmp_path):
    folder = write(tmp_path / "dataset", {"thesis.tex": "precious"})
    with pytest.raises(CurateError, match="is not a dataset"):
        merged(tmp_path, field_files([0]))
    assert list(hashes(folder)) == ["thesis.tex"]
