"""Sets up .venv with the tested versions, and runs one task in it. It needs only Python, on any system.

Usage: python make.py demo|test|lint|benchmark|install [ARGUMENT...]
"""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAM = "Scripts/{}.exe" if sys.platform == "win32" else "bin/{}"
INSTALLED = VENV / "installed"
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)  # those for which the pinned versions have wheels

TASKS = {
    "demo": [["curate", "demo"]],
    "test": [["pytest"]],
    "lint": [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]],
    "benchmark": [["python", "benchmarks/run.py"]],
    "install": [["curate", "doctor"]],
}


def run(program: str, *arguments: str) -> None:
    status = subprocess.run([VENV / PROGRAM.format(program), *arguments], cwd=ROOT, check=False).returncode
    if status:
        sys.exit(status)


def is_installed() -> bool:
    changed = max((ROOT / name).stat().st_mtime for name in ("pyproject.toml", "constraints.txt"))
    return INSTALLED.exists() and INSTALLED.stat().st_mtime >= changed


def install() -> None:
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        versions = "{}.{} to {}.{}".format(*OLDEST_PYTHON, *NEWEST_PYTHON)
        sys.exit(f"leafcurate needs Python {versions}, and this is {sys.version.split()[0]}")
    print("Installing into .venv. The first time, this downloads PyTorch.", flush=True)
    if not INSTALLED.exists():
        venv.create(VENV, symlinks=sys.platform != "win32", with_pip=True)
    pip = ["python", "-m", "pip", "install", "--quiet"]
    run(*pip, "--upgrade", "pip>=23.2")
    run(*pip, "--constraint", "constraints.txt", "--editable", ".[all,dev]")
    INSTALLED.touch()


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    if not is_installed():
        install()
    for command in TASKS[task]:
        run(*command, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
