import pytest

from gramsift.pipeline.loaders import stored_records


@pytest.fixture(params=["parquet", "tfrecord"])
def format(request, monkeypatch):
    monkeypatch.setattr(stored_records, "TFRECORD_SPAN_ROWS", 4)  # so that a small part has several spans
    return request.param
