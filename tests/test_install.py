"""The package as a user installs it: in a new environment, away from the checkout, with no extra."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, cwd, check=True):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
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
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (folder / "lowest.txt").write_text("\n".join(line.split(",")[0].replace(">=", "==") for line in requirements))
    return folder / "lowest.txt"


@pytest.mark.parametrize(("package", "versions"), [(wheel, pinned_versions), (git_url, lowest_versions)])
def test_merge_to_export_runs_without_torch_and_train_says_what_to_install(tmp_path, package, versions):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, curate = tmp_path / "env/bin/python", tmp_path / "env/bin/curate"
    install = ["install", "--no-compile", "-c", versions(tmp_path), package(tmp_path)]
    run(sys.executable, "-m", "pip", "--python", python, *install, cwd=tmp_path)
    assert not [*tmp_path.glob("env/lib/*/site-packages/torch"), *tmp_path.glob("env/lib/*/site-packages/fiftyone")]
    run(curate, "demo", "--no-train", cwd=tmp_path)
    assert len(list(tmp_path.glob("demo/yolo/labels/*/*.txt"))) == 237
    refused = run(curate, "train", "demo/yolo", "--model", "bsmamba", "--out", "run", cwd=tmp_path, check=False)
    assert (refused.returncode, 'pip install ".[train]"' in refused.stderr) == (1, True)
