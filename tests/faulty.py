"""`curate` with a fault at one of its changes to the file system.

Usage: python faulty.py kill|interrupt|full NUMBER ARGUMENT...    With NUMBER 0, it prints how many changes there are.
"""

import atexit
import errno
import os
import signal
import sys

from leafcurate.cli.app import main

fault, number, changes = sys.argv.pop(1), int(sys.argv.pop(1)), 0
sys.dont_write_bytecode = True
os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # so that every run makes the same changes


def watch(event, arguments):
    global changes
    takes_space = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if takes_space or (fault != "full" and event in ("os.rename", "os.rmdir", "os.remove")):
        changes += 1
        if fault == "full" and 0 < number <= changes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if number == changes and fault == "kill":
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # on Windows that too is a kill
        elif number == changes:
            signal.raise_signal(signal.SIGINT)


signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
sys.addaudithook(watch)
if not number:
    atexit.register(lambda: print(changes))
main()
