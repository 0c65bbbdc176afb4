import subprocess
import sys

import pytest
from loader_outputs import numbered, write_output


@pytest.mark.parametrize(
    ("call", "format", "expected"),
    [
        ("to_scipy", "parquet", []),
        pytest.param("torch_loader", "tfrecord", ["torch"], marks=pytest.mark.slow),
        pytest.param("tf_dataset", "parquet", ["tensorflow"], marks=pytest.mark.slow),
    ],
)
def test_a_loader_imports_only_its_own_framework(tmp_path, call, format, expected):
    script = f"""
import sys
from gramsift.pipeline.loaders import *
assert len(list({call}(sys.argv[1], batch_size=2))) == 2
print(*(name for name in ("tensorflow", "torch", "apache_beam") if name in sys.modules))
"""
    command = [sys.executable, "-c", script, write_output(tmp_path, numbered(3), format)]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split() == expected
