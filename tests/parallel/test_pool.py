import os
import platform
import subprocess
import sys

import psutil
import pytest

from leafcurate import CurateError
from leafcurate.parallel.pool import Workers, map_shards
from leafcurate.parallel.progress import show_progress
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
from leafcurate.parallel.pool import Workers, map_shards
print(*set(map_shards(lambda rows: [os.getpid()], range(2000), "", Workers(2))) - {os.getpid()}, flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as caller:
        helper = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
        helper.wait(timeout=8)
        assert not helper.is_running()


HOST_STATE = """
import ctypes, gc, os, signal, sys, warnings
import cv2, loky, numpy, threadpoolctl

class Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in "arena ordblks smblks hblks hblkhd a b c d e".split()]

def maps_a_large_block():
    libc = ctypes.CDLL("libc.so.6")
    libc.mallinfo.restype = Mallinfo
    before = libc.mallinfo().hblks
    KEPT.append(bytearray(20 << 20))
    return libc.mallinfo().hblks > before

def state():
    threads = cv2.getNumThreads(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return dict(os.environ), list(warnings.filters), gc.get_threshold(), threads, signal.getsignal(signal.SIGINT)

KEPT = []
import leafcurate
cv2.setNumThreads(3)
sys.stderr.isatty = lambda: True
before, host = state(), os.getpid()
from leafcurate.parallel import pool, process

def work(rows):
    return [state() == before] if os.getpid() == host else []

untouched = all(pool.map_shards(work, range(2000), "Working", pool.Workers(2)))
process.keep_freed_memory()
print(untouched, state() == before, maps_a_large_block())
process.claim_process()
print(state() == before, maps_a_large_block())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it asks glibc how memory is allocated")
def test_a_users_program_keeps_its_settings_and_its_terminal():
    environment = os.environ | {"FORCE_COLOR": "1"}  # rich then takes a pipe for a terminal
    done = subprocess.run([sys.executable, "-c", HOST_STATE], capture_output=True, text=True, env=environment)
    assert (done.stdout.splitlines(), done.stderr) == (["True True True", "False False"], "")


def test_progress_is_drawn_once_it_is_asked_for(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("leafcurate.parallel.progress._shown", False)
    show_progress()
    map_shards(list, ROWS[:5], "Reading photos")
    assert "Reading photos" in capsys.readouterr().err
