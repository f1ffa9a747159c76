"""`doctor`. It downloads nothing, and starts no server."""

import platform
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from leafcurate.installation.checks import Check, cause_of
from leafcurate.installation.libraries import CORE, check_libraries, check_opencv, extras
from leafcurate.parallel.executors import cpu_count, separate_process
from leafcurate.schemas.errors import CurateError

_OLDEST_MONGODB = 6
_MONGODB_SECONDS = 30
_FILE_SYSTEM_KEY = r"SYSTEM\CurrentControlSet\Control\FileSystem"


def doctor() -> list[Check]:
    """Check this installation and this machine."""
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    checks = [
        Check("leafcurate", "ok", f"{version('leafcurate')}, Python {platform.python_version()}"),
        Check("system", "ok", f"{system}, {cpu_count()} cores, {memory:.0f} GB of memory"),
        *_long_paths(),
        *check_opencv(),
    ]
    for extra in (CORE, *extras()):
        with separate_process() as trial:
            libraries = check_libraries(extra, trial)
            checks.append(libraries)
            if libraries.state == "ok":
                for item, look in _NEEDS.get(extra, {}).items():
                    checks += _looked_at(item, look, trial)
    return checks


def _looked_at(item: str, look: Callable[[], list[Check]], trial: Executor) -> list[Check]:
    try:
        return trial.submit(look).result()
    except Exception as error:  # the report must go on, whatever a damaged library raises
        return [Check(item, "fault", cause_of(error), "Install leafcurate into a new environment")]


def _long_paths() -> list[Check]:
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _FILE_SYSTEM_KEY) as key:
            if winreg.QueryValueEx(key, "LongPathsEnabled")[0]:
                return []
        remedy = rf"As administrator: reg add HKLM\{_FILE_SYSTEM_KEY} /v LongPathsEnabled /t REG_DWORD /d 1 /f"
        return [Check("long paths", "warning", "a photo whose path is over 259 characters cannot be read", remedy)]
    return []


def _device() -> list[Check]:
    from leafcurate.detectors.hardware import describe_hardware

    hardware = describe_hardware()
    return [
        *(Check("device", "fault", f"{card.name}: {card.reason}", card.remedy) for card in hardware.passed_over),
        Check("device", "ok", f"{hardware.device} ({hardware.name})"),
        Check("precision", "ok", hardware.precision),
    ]


def _weights() -> list[Check]:
    from huggingface_hub import try_to_load_from_cache

    from leafcurate.detectors.models.registry import BACKBONE
    from leafcurate.detectors.pretrained import coco_address, coco_file

    checks = []
    file = coco_file("yolov8s")
    if file.exists():
        checks.append(Check("bsmamba weights", "ok", str(file)))
    else:
        remedy = f"Training downloads it. To work offline, save {coco_address('yolov8s')} as {file}"
        checks.append(Check("bsmamba weights", "absent", f"{file.name} is not downloaded", remedy))
    repository = f"timm/{BACKBONE}"
    if isinstance(try_to_load_from_cache(repository, "model.safetensors"), str):
        checks.append(Check("aslvn weights", "ok", repository))
    else:
        remedy = f"Training downloads it. To work offline, first run: hf download {repository} model.safetensors"
        checks.append(Check("aslvn weights", "absent", f"{repository} is not downloaded", remedy))
    return checks


def _mongodb() -> list[Check]:
    from leafcurate.reviewing.fiftyone_editor.database import GET_MONGODB, find_mongod

    try:
        mongod = find_mongod()
    except CurateError:
        return [Check("MongoDB", "absent", "not found; review in FiftyOne needs it", GET_MONGODB)]
    if not mongod:
        return [Check("MongoDB", "ok", "FiftyOne is set to use a running server, which was not contacted")]
    return [check_mongod(mongod)]


def check_mongod(mongod: Path) -> Check:
    from leafcurate.reviewing.fiftyone_editor.database import GET_MONGODB

    said = subprocess.run([mongod, "--version"], capture_output=True, timeout=_MONGODB_SECONDS, check=False).stdout
    stated = re.search(rb"v((\d+)[\d.]*)", said)
    if not stated:
        return Check("MongoDB", "fault", f"{mongod} does not start", GET_MONGODB)
    found = f"{stated[1].decode()} at {mongod}"
    if int(stated[2]) < _OLDEST_MONGODB:
        return Check("MongoDB", "fault", f"{found}, but FiftyOne needs {_OLDEST_MONGODB} or later", GET_MONGODB)
    return Check("MongoDB", "ok", found)


# What an extra needs beyond its libraries.
_NEEDS = {"train": {"device": _device, "weights": _weights}, "review": {"MongoDB": _mongodb}}
