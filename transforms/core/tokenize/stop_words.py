"""Removes stop words from tokens."""

import dataclasses
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.tokenize.tokens import Tokens

BETWEEN_TOKENS = b"\xff"  # never part of UTF-8
_AT_A_TIME = 1 << 18  # tokens


@dataclasses.dataclass(frozen=True)
class StopWords:
    """Each as its tokens, by their number. One of several tokens is removed only where they follow each other."""

    by_length: dict[int, list[tuple[bytes, ...]]]

    @classmethod
    def of(cls, tokenized: Tokens, tokenizer: int) -> "StopWords":
        words = tokenized.words.take(tokenized.ids).to_pylist()
        edges = tokenized.run_offsets.tolist() if tokenizer >= 2 else list(range(len(words) + 1))
        by_length: dict[int, list[tuple[bytes, ...]]] = {}
        for phrase in sorted({tuple(words[start:end]) for start, end in itertools.pairwise(edges)} - {()}):
            by_length.setdefault(len(phrase), []).append(phrase)
        return cls(by_length)

    def joined(self, length: int) -> list[bytes]:
        return list(map(BETWEEN_TOKENS.join, self.by_length.get(length, [])))

    def removed_from(self, tokens: Tokens) -> Tokens:
        if longer := self.by_length.keys() - {1}:
            wanted = np.ones(len(tokens.ids), bool)
            for length in longer:
                self._strike(tokens, length, wanted)
            tokens = tokens.keeping(wanted)
        return tokens.without(_among(tokens.words, self.joined(1)))

    def _strike(self, tokens: Tokens, length: int, wanted: np.ndarray) -> None:
        """Only tokens that could each stand in their place of some stop word are spelled out and compared."""
        fitting = [_among(tokens.words, list(words)) for words in zip(*self.by_length[length], strict=True)]
        before = 0
        for stretch in tokens.stretches(_AT_A_TIME, length):
            starts = np.flatnonzero(fitting[0][stretch.ids])
            starts = starts[starts + length <= stretch.offsets[np.searchsorted(stretch.offsets, starts, "right")]]
            for place in range(1, length):
                starts = starts[fitting[place][stretch.ids[starts + place]]]
            spelled = tokens.spell([stretch.ids[starts + place] for place in range(length)], BETWEEN_TOKENS)
            wanted[before + starts[_among(spelled, self.joined(length)), None] + np.arange(length)] = False
            before += stretch.own


def _among(strings: pa.Array, members: list[bytes]) -> np.ndarray:
    return ragged.to_numpy(pc.is_in(strings, pa.array(members, pa.large_binary())))
