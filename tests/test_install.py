"""The package as a user installs it: in a new environment, away from the checkout, with no extra."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import WINDOWS, need

ROOT = Path(__file__).parents[1]
OLDEST_PYTHON = (3, 11)
PROGRAMS = "Scripts/{}.exe" if WINDOWS else "bin/{}"


def run(*command, cwd, check=True):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}  # it may name src/
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def wheel(folder):
    pytest.importorskip("build")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    need("git", "it: https://git-scm.com")
    repository = folder / "repository"
    shutil.copytree(ROOT / "src", repository / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "x"],
    ):
        run("git", *command, cwd=repository)
    return f"git+{repository.as_uri()}"


def pinned_versions(folder):
    return ROOT / "constraints.txt"


def lowest_versions(folder):
    if sys.version_info[:2] > OLDEST_PYTHON:  # the oldest releases have no wheels for a newer one
        return pinned_versions(folder)
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (folder / "lowest.txt").write_text("\n".join(line.split(",")[0].replace(">=", "==") for line in requirements))
    return folder / "lowest.txt"


@pytest.mark.parametrize(("package", "versions"), [(wheel, pinned_versions), (git_url, lowest_versions)])
def test_merge_to_export_runs_without_torch_and_train_says_what_to_install(tmp_path, package, versions):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, curate = (tmp_path / "env" / PROGRAMS.format(name) for name in ("python", "curate"))
    install = ["install", "--no-compile", "-c", versions(tmp_path), package(tmp_path)]
    run(sys.executable, "-m", "pip", "--python", python, *install, cwd=tmp_path)
    installed = {path.name for path in next(tmp_path.glob("env/**/site-packages")).iterdir()}
    assert installed & {"leafcurate", "torch", "fiftyone"} == {"leafcurate"}
    run(curate, "demo", "--no-train", cwd=tmp_path)
    assert len(list(tmp_path.glob("demo/yolo/labels/*/*.txt"))) == 168
    refused = run(curate, "train", "demo/yolo", "--model", "bsmamba", "--out", "run", cwd=tmp_path, check=False)
    assert (refused.returncode, 'pip install ".[train]"' in refused.stderr) == (1, True)
