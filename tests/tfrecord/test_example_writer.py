"""Our serializer of tf.Example writes what protobuf itself would."""

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from gramsift.pipeline.tfrecord import example_writer

KINDS = {
    "ids": ("int64_list", pa.int64(), lambda rng: int(rng.integers(-(2**63), 2**63) >> rng.integers(64))),
    "é" * 70: ("float_list", pa.float32(), lambda rng: float(np.float32(rng.normal()))),
    "": ("bytes_list", pa.large_binary(), lambda rng: rng.bytes(rng.choice([0, 1, 127, 128, 20_000]))),
}


@pytest.mark.parametrize("seed", range(5))
def test_rows_equal_protobufs_own(seed):
    rng = np.random.default_rng(seed)
    cells = {
        name: [None if size < 0 else [draw(rng) for _ in range(size)] for size in rng.choice([-1, 0, 1, 3, 40], 30)]
        for name, (_, _, draw) in KINDS.items()
    }
    features = {name: pa.array(cells[name], pa.large_list(KINDS[name][1]))[3:] for name in KINDS}
    written = example_writer.serialize(features).to_pylist()
    assert len(written) == 27
    for row, data in enumerate(written, 3):
        kinds = {
            name: {} if cells[name][row] is None else {KINDS[name][0]: {"value": cells[name][row]}} for name in KINDS
        }
        expected = tf.train.Example(features={"feature": kinds})
        assert tf.train.Example.FromString(data) == expected
        assert len(data) == expected.ByteSize()
