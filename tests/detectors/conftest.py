import pytest

from leafcurate import Dataset, train
from leafcurate.pipeline.demo.orchard import READINGS, write_orchard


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
    train(orchard, "aslvn", folder, epochs=30, imgsz=64, batch=8, pretrained=False, switches={"small": True})
    return folder
