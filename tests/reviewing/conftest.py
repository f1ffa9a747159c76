import pytest


@pytest.fixture(autouse=True)
def database(tmp_path_factory, monkeypatch):
    monkeypatch.delenv("FIFTYONE_DATABASE_URI", raising=False)
    monkeypatch.setenv("FIFTYONE_DATABASE_DIR", str(tmp_path_factory.getbasetemp() / "mongodb"))
