import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before the detectors load: the tests leave the user's cache alone, and find no YOLO weights to download.
CACHE = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # Windows deletes no file that is still mapped
os.environ["XDG_CACHE_HOME"] = CACHE.name
os.environ["LEAFCURATE_YOLO_WEIGHTS"] = Path(CACHE.name, "no-weights").as_uri()

import leafcurate  # noqa: E402
from leafcurate import Dataset  # noqa: E402
from leafcurate.detectors import ULTRALYTICS_SETTINGS  # noqa: E402
from leafcurate.pipeline.demo.orchard import READINGS, write_orchard  # noqa: E402
from leafcurate.pipeline.demo.synthetic import write_sources  # noqa: E402
from leafcurate.schemas.telemetry import TELEMETRY_OFF  # noqa: E402

os.environ |= ULTRALYTICS_SETTINGS | TELEMETRY_OFF  # for the tests that import those libraries themselves
# Keeps Ray on the loopback address. It reads these when it is imported, which any earlier test may have caused.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    methods = multiprocessing.get_all_start_methods()
    parser.addoption("--start-method", choices=methods, help="how multiprocessing starts processes")


def pytest_configure(config):
    """The start method holds for the commands that the tests start too, whose Python imports `sitecustomize`."""
    method = config.getoption("--start-method")
    if method:
        multiprocessing.set_start_method(method, force=True)
        folder = Path(CACHE.name, "start-method")
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(
            f"import multiprocessing\nmultiprocessing.set_start_method({method!r})"
        )
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def fail_if_skipped_under_ci(report):
    """CI has every program, model and input that a test needs, so a skip there would hide a test that never runs."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"No test may skip under CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_under_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_under_ci((yield))


@pytest.fixture(scope="session")
def corpus():
    path = Path(os.environ.get("LEAFCURATE_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))
    if not path.is_dir():
        pytest.skip(f"no corpus of real images at {path}: set LEAFCURATE_CORPUS")
    return path


@pytest.fixture(scope="session")
def synthetic_sources(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("synthetic"))


@pytest.fixture(scope="session")
def split_once(tmp_path_factory, synthetic_sources):
    dataset = Dataset(tmp_path_factory.mktemp("split") / "leaves")
    dataset.merge(*synthetic_sources)
    dataset.split()
    return dataset


@pytest.fixture
def leaves(tmp_path, split_once):
    """The synthetic sources, merged and split, for a test to change."""
    return Dataset(shutil.copytree(split_once.path, tmp_path / "leaves"))


@pytest.fixture(scope="session")
def orchard(tmp_path_factory):
    source = write_orchard(tmp_path_factory.mktemp("orchard") / "photos", trees=12, visits=9)
    dataset = Dataset(source.with_name("dataset"))
    dataset.merge(source, sensors=source / READINGS)
    dataset.split("6:2:2")
    return dataset


@pytest.fixture(scope="session")
def run(orchard):
    """A small model that has learned something of the synthetic orchard."""
    folder = orchard.path.with_name("run")
    leafcurate.train(orchard, "aslvn", folder, epochs=30, imgsz=64, batch=8, pretrained=False, switches={"small": True})
    return folder


@pytest.fixture
def page():
    """In headless Chromium, which may reach this machine alone."""
    from support import need

    chromium = need("chromium", "it: apt install chromium")
    flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page(viewport={"width": 1300, "height": 850})
