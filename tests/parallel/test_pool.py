import os
import subprocess
import sys

import psutil
import pytest

from leafcurate import CurateError
from leafcurate.parallel.pool import Workers, map_shards
from leafcurate.schemas.errors import FileError

ROWS = list(range(2000))
TWO = Workers(2)


def test_results_keep_their_order_across_processes():
    results = map_shards(lambda rows: [(row, os.getpid()) for row in rows], ROWS, "", TWO)
    assert [row for row, _ in results] == ROWS
    assert len({pid for _, pid in results}) > 1


def test_a_workers_error_arrives_as_it_is(capfd):
    def work(rows):
        if 10 in rows:
            raise FileError("a.jpg", "damaged")
        return rows

    with pytest.raises(FileError, match=r"^a\.jpg: damaged$"):
        map_shards(work, ROWS, "", TWO)
    assert capfd.readouterr().err == ""


def test_a_dead_worker_is_an_error_and_the_pool_recovers():
    caller = os.getpid()
    with pytest.raises(CurateError, match="worker process died"):
        map_shards(lambda rows: rows if os.getpid() == caller else os._exit(1), ROWS, "", TWO)
    assert map_shards(list, ROWS, "", TWO) == ROWS


def test_helpers_end_when_their_caller_is_killed():
    script = """
import os, time
from leafcurate.curation.pool import Workers, map_shards
print(*set(map_shards(lambda rows: [os.getpid()], range(2000), "", Workers(2))) - {os.getpid()}, flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as caller:
        helper = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
        helper.wait(timeout=8)
        assert not helper.is_running()
