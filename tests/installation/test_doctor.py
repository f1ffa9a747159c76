import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import curate, not_on_windows, write

from leafcurate.installation import libraries
from leafcurate.installation.command import check_mongod
from leafcurate.installation.libraries import check_libraries, check_opencv

STATED = ["numpy>=2", "polars>=1.30", "ray>=2.40; extra == 'ray'", "pywin32; sys_platform == 'none'"]


def installed(monkeypatch, **versions):
    monkeypatch.setattr(libraries.metadata, "requires", lambda _: STATED)
    monkeypatch.setattr(libraries, "_version", lambda name: versions.get(name.replace("-", "_"), ""))


@pytest.mark.parametrize(
    ("extra", "versions", "state", "found", "to_install"),
    [
        ("", {"numpy": "2.1", "polars": "2.0"}, "ok", "numpy 2.1, polars 2.0", []),
        ("", {"numpy": "1.26"}, "fault", "numpy is 1.26, not >=2; not installed: polars", ["polars>=1.30", "numpy>=2"]),
        ("ray", {}, "absent", "not installed: ray", ["ray>=2.40"]),
        ("ray", {"ray": "2.9"}, "fault", "ray is 2.9, not >=2.40", ["ray>=2.40"]),
        ("ray", {"ray": "3.0.0.dev0"}, "ok", "ray 3.0.0.dev0", []),
    ],
)
def test_versions_are_held_to_the_packages_own_requirements(monkeypatch, extra, versions, state, found, to_install):
    installed(monkeypatch, **versions)
    with ThreadPoolExecutor(1) as trial:
        check = check_libraries(extra, trial)
    assert (check.state, check.found, re.findall(r"\w+>=[\d.]+", check.remedy)) == (state, found, to_install)


def test_a_second_opencv_is_named_with_the_lines_that_remove_it(monkeypatch):
    installed(monkeypatch, opencv_python_headless="4.12")
    assert check_opencv() == []
    installed(monkeypatch, opencv_python_headless="4.12", opencv_python="4.10")
    [check] = check_opencv()
    lines = [line.partition(" -m pip ")[2] for line in check.remedy.splitlines()]
    assert lines == ["uninstall -y opencv-python", "install --force-reinstall --no-deps opencv-python-headless==4.12"]


@not_on_windows("its mongod is a shell script")
@pytest.mark.parametrize(
    ("says", "state"), [("db version v8.0.23", "ok"), ("db version v4.4.2", "fault"), ("", "fault")]
)
def test_mongodb_must_start_and_be_recent(tmp_path, says, state):
    program = write(tmp_path, {"mongod": f"#!/bin/sh\necho {says}\n"}) / "mongod"
    program.chmod(0o755)
    check = check_mongod(program)
    assert (check.state, "conda install" in check.remedy) == (state, state == "fault")


def test_the_report_goes_on_past_a_library_that_crashes(tmp_path, monkeypatch):
    write(tmp_path, {"rustworkx.py": "import os; os._exit(3)"})
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    done = curate("doctor")
    rows = {
        item: rest for item, *rest in re.findall(r"^(\S.*?)  +(\w+)  +(.*)(?:\n +(.*))?", done.stdout, re.MULTILINE)
    }
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert rows["libraries"][0] == "fault"
    assert "--force-reinstall --no-deps rustworkx==" in rows["libraries"][2]
    assert (rows["extra train"][0], rows["device"][0], rows["aslvn weights"][0]) == ("ok", "ok", "absent")
    assert rows["precision"][1] in ("float32", "float16", "bfloat16")
    assert str(Path(os.environ["XDG_CACHE_HOME"], "leafcurate", "yolov8s.pt")) in rows["bsmamba weights"][2]
