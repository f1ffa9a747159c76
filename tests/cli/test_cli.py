import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from rich.cells import cell_len
from support import BLIGHT, BOX, WINDOWS, curate, field_files, jpeg, labelme, merged, not_on_windows, shape, write

from leafcurate.schemas.telemetry import TELEMETRY_OFF


def test_each_command_ends_with_the_next_and_list_keeps_its_contract(tmp_path):
    write(tmp_path / "my field", field_files(range(10)))
    steps = [
        (["merge", "my field", "--into", "my leaves"], "curate dedupe {}"),
        (["dedupe", "my leaves"], "curate split {}"),
        (["split", "my leaves", "--ratios", "7:2:1"], "curate export {} OUT"),
        (["augment", "my leaves", "--recipe", "tomato"], "curate export {} OUT --format yolo"),
        (["export", "my leaves", "out", "--format", "yolo"], "curate train out --out RUN"),
        (["undo", "my leaves"], "curate log {}"),
    ]
    for arguments, following in steps:
        done, advice = curate(*arguments, cwd=tmp_path), following.format('"my leaves"' if WINDOWS else "'my leaves'")
        assert (done.returncode, done.stderr, done.stdout.splitlines()[-1]) == (0, "", f"Next: {advice}")
    assert "undo 4" in curate("log", "my leaves", cwd=tmp_path).stdout
    first, *rest = map(json.loads, curate("list", "my leaves", "--json", cwd=tmp_path).stdout.splitlines())
    assert (len(rest), first["split"] in ("train", "val", "test"), first["group"]) == (9, True, first["id"])
    assert first.items() >= {"width": 100, "height": 80, "status": "kept", "duplicate_of": None, "fold": None}.items()
    assert first["setting"] == "field"
    assert first["origins"][0].items() >= {"source": "my field", "path": "p0.jpg"}.items()
    assert (
        first["objects"][0].items()
        >= {"label": BLIGHT, "stage": None, "box": list(BOX), "provenance": "source"}.items()
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["merge", "absent", "--into", "new"], 1, "absent: no such folder"),
        (["merge", "leaves", "--into", "new"], 1, "is a dataset"),
        (["dedupe", "."], 1, "not a dataset"),
        (["export", "leaves", "leaves.txt/out"], 1, "leaves.txt"),
        (["split", "leaves", "--ratios", "7:2:1", "--folds", "5"], 2, "not both"),
        (["export", "leaves", "out", "--format", "tfrecord"], 2, "yolo"),
        (["merge", "x"], 2, "--into"),
        (["list", "leaves", "--where", "colour = 'red'"], 2, "no column colour"),
        (["stats", "leaves", "--by", "colour"], 2, "class, stage"),
    ],
)
def test_errors_have_a_status_and_no_traceback(leaves, arguments, status, message):
    write(leaves.path.parent, {"leaves.txt": "a file, where a folder should be"})
    done = curate(*arguments, cwd=leaves.path.parent)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@not_on_windows("no file there can have a control character in its name")
def test_names_stay_text(tmp_path):
    write(tmp_path / "[red]s", {"\x1b[2Ja.jpg": jpeg(), "\x1b[2Ja.json": labelme(shape("[bold]x\x1b[0m"))})
    printed = curate("merge", "[red]s", "--into", "d", cwd=tmp_path).stdout + curate("list", "d", cwd=tmp_path).stdout
    assert "\n[red]s/\n" in printed
    assert " \\x1b[2Ja.jpg\n" in printed
    assert "\x1b" not in printed


def test_list_and_stats_fit_80_columns(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    name, label = "杏" * 30 + "-end.jpg", "strawberry/" + "_".join(["anthracnose"] * 4)
    files = field_files(range(10)) | {name: jpeg(10), f"{name[:-4]}.json": labelme(shape(label), image=name)}
    dataset = merged(tmp_path, files)
    dataset.split(folds=5)
    listed = curate("list", dataset.path, "--where", "crop = 'strawberry'").stdout.splitlines()
    assert (len(listed), listed[-1].endswith("end.jpg")) == (3, True)
    counted = curate("stats", dataset.path).stdout.splitlines()
    assert any(line.startswith(label) for line in counted)
    assert max(map(cell_len, listed + counted)) <= 80


def test_version():
    assert curate("--version").stdout == f"leafcurate {version('leafcurate')}\n"


def test_the_library_leaves_its_hosts_process_alone(tmp_path):
    script = """
import gc, os, sys
before = dict(os.environ), gc.get_threshold()
import leafcurate
leaves = leafcurate.Dataset("leaves")
leaves.merge("source"), leaves.split(), leaves.augment("tomato"), leaves.export("out"), leaves.stats(), leaves.show()
changed = {name for name, _ in os.environ.items() - before[0].items()}
changed = {name for name in changed if not name.startswith(("POLARS", "_RJEM"))}
changed -= {"PATH" if os.name == "nt" else "LD_LIBRARY_PATH"}  # where cv2 has the system look for its libraries
assert (changed, gc.get_threshold()) == (set(), before[1]), changed
"""
    write(tmp_path / "source", field_files(range(10)))
    environment = {name: value for name, value in os.environ.items() if name not in TELEMETRY_OFF}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("code_page", "shown"), [("cp936", "杏园"), ("cp1252", r"\u674f\u56ed")])
def test_chinese_paths_and_output_piped_under_a_code_page(tmp_path, code_page, shown):
    name, label = "叶🍃é.jpg", "apricot/怪病"
    write(tmp_path / "杏园", {name: jpeg(), "叶🍃é.json": labelme(shape(label), image=name)})
    done = curate("merge", "杏园", "--into", "数据", cwd=tmp_path, encoding=code_page)
    assert (done.returncode, done.stderr, shown in done.stdout) == (0, "", True)
    listed = json.loads(curate("list", "数据", "--json", cwd=tmp_path, encoding=code_page).stdout)
    assert (listed["origins"][0]["path"], listed["objects"][0]["label"]) == (name, label)


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "leafcurate", "--help"], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "cv2", "polars", "torch", "rich", "PIL"}
