"""Whether the libraries that leafcurate and each extra ask for are installed, and load."""

from concurrent.futures import Executor
from importlib import import_module, metadata

from packaging.requirements import Requirement

from leafcurate.installation.checks import Check, cause_of, pip_line

CORE = ""
_BUNDLES = ("all", "dev")  # extras that add no feature of their own
_OPENCV = "opencv-python-headless"
_OTHER_OPENCVS = ("opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless")
# Compiled libraries may be installed and still not load. Each is given with its module.
_COMPILED = {
    "numpy": "numpy", _OPENCV: "cv2", "pillow": "PIL.Image", "pi-heif": "pi_heif", "polars": "polars",
    "pyarrow": "pyarrow", "rustworkx": "rustworkx", "scipy": "scipy.sparse",
    "shapely": "shapely", "onnxruntime": "onnxruntime", "torch": "torch", "torchvision": "torchvision",
}  # fmt: skip
_VISUAL_CPP = "Install Microsoft's Visual C++ runtime: winget install Microsoft.VCRedist.2015+.x64"
_SHOWN = (  # those whose versions matter most to a bug report
    "numpy", _OPENCV, "pillow", "polars", "labelme", "onnxruntime", "ray", "fiftyone", "timm", "torch",
    "ultralytics-opencv-headless",
)  # fmt: skip


def extras() -> list[str]:
    return [extra for extra in metadata.metadata("leafcurate").get_all("Provides-Extra", []) if extra not in _BUNDLES]


def check_libraries(extra: str, trial: Executor) -> Check:
    """Libraries are loaded in the `trial` process, which a bad one may crash."""
    item = f"extra {extra}" if extra else "libraries"
    wanted = _requirements(extra)
    absent = [each for each in wanted if not _version(each.name)]
    unsuited = [each for each in wanted if each not in absent and not _suits(each)]
    if absent or unsuited:
        causes = [f"{each.name} is {_version(each.name)}, not {each.specifier}" for each in unsuited]
        if absent:
            causes.append(f"not installed: {', '.join(each.name for each in absent)}")
        remedy = pip_line("install", *(f"{each.name}{each.specifier}" for each in absent + unsuited))
        return Check(item, "absent" if extra and absent else "fault", "; ".join(causes), remedy)
    for name in (each.name for each in wanted if each.name in _COMPILED):
        error = _load_error(_COMPILED[name], trial)
        if error:
            return Check(item, "fault", f"{name} does not load: {error}", _remedy(name, error))
    shown = [each.name for each in wanted if each.name in _SHOWN]
    return Check(item, "ok", ", ".join(f"{name} {_version(name)}" for name in shown))


def check_opencv() -> list[Check]:
    """OpenCV's four packages all write the folder cv2."""
    others = [name for name in _OTHER_OPENCVS if _version(name)]
    if not others:
        return []
    found = f"{', '.join(others)} overwrites {_OPENCV}, which can crash labelme"
    lines = [pip_line("uninstall", "-y", *others), _reinstall(_OPENCV)]
    return [Check("OpenCV", "warning", found, "\n".join(lines))]


def _requirements(extra: str) -> list[Requirement]:
    """Those that this extra adds."""

    def applies(requirement: Requirement, extra: str) -> bool:
        return not requirement.marker or requirement.marker.evaluate({"extra": extra})

    stated = map(Requirement, metadata.requires("leafcurate") or [])
    return [each for each in stated if applies(each, extra) and not (extra and applies(each, CORE))]


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


def _suits(requirement: Requirement) -> bool:
    return requirement.specifier.contains(_version(requirement.name), prereleases=True)


def _load_error(module: str, trial: Executor) -> str:
    error = trial.submit(_load, module).exception()
    return cause_of(error) if error else ""


def _load(module: str) -> None:
    import_module(module)


def _remedy(name: str, error: str) -> str:
    if "DLL load failed" in error or "WinError 126" in error:
        return _VISUAL_CPP
    if name == "torchvision":  # each release is built for one of torch, which pip then installs with it
        return pip_line("install", "--force-reinstall", "torch", name)
    return _reinstall(name)


def _reinstall(name: str) -> str:
    version = _version(name).partition("+")[0]
    return pip_line("install", "--force-reinstall", "--no-deps", f"{name}=={version}" if version else name)
