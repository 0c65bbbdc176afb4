"""Our reader of tf.Example finds what protobuf itself does, however the bytes are laid out."""

import struct

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from gramsift.pipeline.tfrecord.example_parser import ExampleParser

KINDS = {"bytes_list": pa.large_binary(), "float_list": pa.float32(), "int64_list": pa.int64()}
NAMES = ["", "a", "é" * 70]


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


UNKNOWN_FIELDS = (b"\x28\x81\x01", b"\x31" + bytes(8), field(900, b"\x0a\xff"), b"\x3d1234")


def any_example(rng):
    """Messages are split, repeated and out of order, numbers packed or not, and unknown fields lie between."""

    def some(draw, unknown=UNKNOWN_FIELDS):
        parts = [draw() for _ in range(rng.choice([0, 1, 1, 2, 4]))]
        return b"".join(rng.permutation(np.array([*parts, *(u for u in unknown if rng.random() < 0.1)], object)))

    def integer():
        return varint(int(rng.integers(-(2**63), 2**63) >> rng.integers(64)))

    def real():
        return struct.pack("<f", rng.normal())

    lists = {
        1: lambda: field(1, rng.bytes(rng.choice([0, 1, 130]))),
        2: lambda: field(1, some(real, ())) if rng.random() < 0.5 else b"\x0d" + real(),
        3: lambda: field(1, some(integer, ())) if rng.random() < 0.5 else b"\x08" + integer(),
    }

    def one_list():
        kind = int(rng.integers(1, 4))
        return field(kind, some(lists[kind]))

    def entry():
        name, value = field(1, rng.choice(NAMES).encode()), some(lambda: field(2, some(one_list)), ())
        return field(1, [name + value, value + name, value][rng.integers(3)])

    return some(lambda: field(1, some(entry)))


def examples_of(payloads):
    edges = np.cumsum([0, *map(len, payloads)])
    return ExampleParser(b"".join(payloads), edges[:-1], edges[1:])


def check(payloads):
    """Returns how many rows protobuf read. The others may have their damage in a feature that we do not read."""
    parsed = {}
    for row, payload in enumerate(payloads):
        try:
            parsed[row] = tf.train.Example.FromString(payload).features.feature
        except DecodeError:
            continue
    for name in NAMES:
        for kind, value_type in KINDS.items():
            examples = examples_of(payloads)
            lists = examples.feature(name, pa.large_list(value_type))
            lists.validate(full=True)
            for row, features in parsed.items():
                found = features[name].WhichOneof("kind") if name in features else None
                expected = list(getattr(features[name], kind).value) if found == kind else None
                assert repr(lists[row].as_py()) == repr(expected)
                assert (row in examples.faults) == (found not in (kind, None))
    return len(parsed)


@pytest.mark.parametrize("seed", range(5))
def test_rows_equal_protobufs_own(seed):
    rng = np.random.default_rng(seed)
    assert check([any_example(rng) for _ in range(200)]) == 200


def test_a_row_that_is_cut_off_is_a_fault_and_spares_the_others():
    rng = np.random.default_rng(0)
    whole = [field(1, b"".join(field(1, field(1, b"%d" % n)) for n in range(40))), any_example(rng)]
    cut = [whole[0][:size] for size in range(1, len(whole[0]))]
    assert check([*cut, *whole]) == 2
    assert sorted(examples_of([*cut, *whole]).faults) == list(range(len(cut)))
    assert examples_of([*cut, whole[0]]).names == [str(n) for n in range(40)]


@pytest.mark.parametrize(
    ("kind", "feature"),
    [
        ("int64_list", field(3, field(1, b"\x80"))),
        ("int64_list", field(3, field(1, b"\x80" * 10 + b"\x01"))),
        ("float_list", field(2, field(1, b"12345"))),
        ("bytes_list", field(1, b"\x0a\x05ab")),
        ("bytes_list", field(1, b"\x0a" + varint(-2))),
        ("bytes_list", b"\x0a\x7f"),
    ],
)
def test_damage_inside_a_feature(kind, feature):
    payload = field(1, field(1, field(1, b"a") + field(2, feature)))
    assert check([payload]) == 0
    examples = examples_of([payload, b""])
    assert examples.feature("a", pa.large_list(KINDS[kind])).to_pylist() == [None, None]
    assert examples.faults == {0: "not a tf.Example"}
