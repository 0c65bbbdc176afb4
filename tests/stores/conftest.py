import os

import pytest
import servers


@pytest.fixture(scope="session", params=["local", "s3", "azure", "gcs", "hdfs"])
def store(request, tmp_path_factory):
    if not os.environ.get("GRAMSIFT_MAY_LISTEN"):
        pytest.fail("Run these tests with tests/stores/run.sh, which keeps servers and clients off the network.")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in servers.NO_LOOK_UPS.items():
            patch.setenv(name, value)
        with getattr(servers, request.param)(tmp_path_factory.mktemp(request.param)) as started:
            for name, value in started.environment.items():
                patch.setenv(name, value)
            yield started
