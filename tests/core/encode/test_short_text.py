"""One short text takes a way of its own, which must give the ids and values of a batch."""

import random

import pyarrow as pa
import pytest
from jobs import build_without_beam

PIECES = [
    *"ab ,.-'\n\t\0<=İıΣσςßẞ猫かな٣é\u0301\u0338\u00a0😍Ｓﬁ\xad",
    "The",
    "the",
    " ",
    " ",
    "e\u0301",
    "won't",
    "ДОМ",
]


def random_texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(25))) for _ in range(count)]


def plain(encoded):
    return [None if part is None else (part.dtype, part.tolist()) for part in vars(encoded).values()]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tokenizer": 1, "stop_words": ["won't"]},
        {"values": "tfidf", "oov_buckets": 1, "room": 3},
        {"values": "sequence", "ngrams": "1-3", "oov_buckets": 5},
        {"values": "binary", "keep_case": True, "stop_words": ["The", "won't"]},
        {"split_on": "[^a-z]+", "ngrams": 2},
        {"split_on": r"\s+"},
        {"char_ngrams": "2-4", "values": "tfidf"},
    ],
)
def test_it_equals_a_batch_of_one(settings):
    encoder = build_without_beam({"text": random_texts(0, 300)}, top_k=150, **settings).encoder
    served = [(text, quick) for text in random_texts(1, 250) if (quick := encoder.encode_short(text))]
    assert len(served) > 100  # the others hold an emoji or a capital sigma, whose neighbours matter
    for text, quick in served:
        assert plain(quick) == plain(encoder.encode(pa.array([text]))), text


def test_other_texts_go_the_usual_way():
    vocabulary = build_without_beam({"text": ["nice day", "a,b"]}, ngrams=1)
    for text in ("nice day \ud83d", "nice day" + " " * 5000, ["nice", "day"]):
        assert vocabulary.encoder.encode_short(text) is None
        assert sorted(vocabulary.ngrams[id] for id in vocabulary.encode([text]).indices) == ["day", "nice"]
    assert vocabulary.encode([None]).shape == (1, 4)
    assert build_without_beam({"text": ["a--b"]}, split_on="--").encoder.encode_short("a--b") is None
