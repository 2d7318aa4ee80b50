import pytest


@pytest.fixture(autouse=True)
def _write_often(monkeypatch):
    monkeypatch.setattr("sorter.records.writer.WRITE_EVERY_S", 0.01)
