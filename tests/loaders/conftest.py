import pytest

from gramsift.pipeline.loaders import source


@pytest.fixture(params=["parquet", "tfrecord"])
def format(request, monkeypatch):
    monkeypatch.setattr(source, "TFRECORD_SPAN_ROWS", 4)  # so that a small part has several spans
    return request.param
