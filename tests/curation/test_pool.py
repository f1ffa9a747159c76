import os

import pytest

from leafcurate import CurateError
from leafcurate.curation.pool import map_shards
from leafcurate.schemas.errors import FileError

ROWS = list(range(2000))


def test_results_keep_their_order_across_processes():
    results = map_shards(lambda rows: [(row, os.getpid()) for row in rows], ROWS, "", workers=2)
    assert [row for row, _ in results] == ROWS
    assert len({pid for _, pid in results}) > 1


def test_a_workers_error_arrives_as_it_is(capfd):
    def work(rows):
        if 10 in rows:
            raise FileError("a.jpg", "damaged")
        return rows

    with pytest.raises(FileError, match=r"^a\.jpg: damaged$"):
        map_shards(work, ROWS, "", workers=2)
    assert capfd.readouterr().err == ""


def test_a_dead_worker_is_an_error_and_the_pool_recovers():
    with pytest.raises(CurateError, match="worker process died"):
        map_shards(lambda rows: os._exit(1) if 1500 in rows else rows, ROWS, "", workers=2)
    assert map_shards(list, ROWS, "", workers=2) == ROWS
