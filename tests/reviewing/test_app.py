import subprocess
import sys

SERVER = """\
import sys, time
from leafcurate.reviewing.fiftyone_editor.app import end_when_input_closes

end_when_input_closes(lambda: print("last save", flush=True))
print("standard input is free:", sys.stdin.read() == "", flush=True)
time.sleep(60)
"""


def test_the_server_ends_with_its_parents_pipe_but_does_not_read_standard_input_which_hangs_imports_on_windows():
    with subprocess.Popen([sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline().strip() == b"standard input is free: True"
        assert server.communicate(timeout=30)[0].strip() == b"last save"
