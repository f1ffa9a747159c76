"""make.py, in a project whose tasks are stand-ins."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from support import WINDOWS, write

MAKE = Path(__file__).parents[1] / "make.py"
TASK = "import os, sys; print(os.path.basename(sys.prefix), *sys.argv[1:]); sys.exit(3)"


def test_a_task_runs_in_the_venv_which_is_installed_again_after_a_change(tmp_path):
    files = {"make.py": MAKE.read_bytes(), "pyproject.toml": "", "constraints.txt": "", "benchmarks/run.py": TASK}
    project = write(tmp_path / "my 项目", files | {"pip.py": "print('pip')", ".venv/installed": ""})
    venv.create(project / ".venv", symlinks=not WINDOWS)

    def make(*arguments):
        done = subprocess.run([sys.executable, project / "make.py", *arguments], capture_output=True, cwd=tmp_path)
        return done.returncode, done.stdout.count(b"pip\r\n" if WINDOWS else b"pip\n"), done.stdout.splitlines()[-1:]

    os.utime(project / ".venv/installed", (0, 0))
    assert make("benchmark", "scale") == (3, 2, [b".venv scale"])
    assert make("benchmark") == (3, 0, [b".venv"])
    assert make("unknown") == (1, 0, [])
