"""What a token is: normalisation, letter case, and the pattern that lies between tokens.

Each function takes strings and returns the pieces of all of them, with offsets that say whose pieces they are.
"""

import functools
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.settings.features import DEFAULT_SPLIT

SINGLE_CHARACTER_WORDS = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
WORD_START, WORD_END = "<", ">"

_ESCAPED = r"\\[pP](?:\{\^?\w+\}|\w)|\\[dDsSwWtnrf]|\\[^\w]"
_ONE_CLASS = re.compile(rf"(?:\[\^?+(?:\[:\^?\w+:\]|\\[^QE]|[^\]\[\\])+\]|{_ESCAPED}|[^\\^$.|?*+()\[\]{{}}])\+?")

Fragments = tuple[pa.Array, np.ndarray]


@functools.cache
def check_pattern(pattern: str) -> None:
    try:
        matches_nothing = pc.match_substring_regex(pa.array([""]), pattern)[0].as_py()
    except pa.ArrowInvalid as error:
        raise InputError(f"--split-on {pattern!r} is not a valid RE2 pattern: {error}") from None
    if matches_nothing:
        raise InputError(f"--split-on {pattern!r} matches the empty text. It must match what lies between tokens.")


def is_character_class(pattern: str) -> bool:
    """Whether a character alone, without its neighbours, tells if the pattern matches it."""
    return bool(_ONE_CLASS.fullmatch(pattern))


def normalized(strings: pa.Array, keep_case: bool) -> pa.LargeStringArray:
    """NFC, then lower case, one character at a time."""
    data, _ = ragged.bytes_of(strings)
    strings = strings.cast(pa.large_string())
    # Arrow's own NFC does not compose. Every part of a normalised text is normalised, so one check covers all.
    if not unicodedata.is_normalized("NFC", str(data.data, "utf-8")):
        compose = functools.partial(unicodedata.normalize, "NFC")
        strings = pa.array(map(compose, strings.fill_null("").to_pylist()), pa.large_string())
    return in_case(strings, keep_case)


def in_case(strings: pa.Array, keep_case: bool) -> pa.Array:
    return strings if keep_case else pc.utf8_lower(strings)


def matching(characters: np.ndarray, pattern: str) -> np.ndarray:
    """Whether the pattern matches each of these code points."""
    as_text = pa.array(list(map(chr, characters.tolist())), pa.string())
    return ragged.to_numpy(pc.match_substring_regex(as_text, pattern))


def _characters(strings: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bytes, where each character starts in them (and the last one ends), and each string's first character."""
    data, _ = ragged.bytes_of(strings)
    starts = np.append(np.flatnonzero((data & 0xC0) != 0x80), len(data))
    return data, starts, ragged.offsets_of(ragged.to_numpy(pc.utf8_length(strings.cast(pa.large_string())), 0))


def split_on_class(strings: pa.Array, pattern: str, single_character_words: bool) -> Fragments:
    """Splits with a table of the characters that occur, which is many times faster than matching the pattern."""
    data, byte_starts, string_starts = _characters(strings)
    codes = np.frombuffer(str(data.data, "utf-8").encode("utf-32-le"), np.uint32)
    occurs = np.zeros(int(codes.max(initial=0)) + 1, bool)
    occurs[codes] = True
    present = np.flatnonzero(occurs)
    kinds = np.zeros(len(occurs), np.uint8)  # 0 between words, 1 within a word, 2 a word by itself
    kinds[present] = ~matching(present, pattern)
    if single_character_words and pattern == DEFAULT_SPLIT:
        kinds[present] <<= matching(present, SINGLE_CHARACTER_WORDS)
    kind = kinds[codes]

    continues = np.zeros(len(kind) + 1, bool)  # this character and the one before it are in one word
    continues[1:-1] = (kind[1:] == 1) & (kind[:-1] == 1)
    continues[string_starts] = False
    firsts = np.flatnonzero((kind > 0) & ~continues[:-1])
    lasts = np.flatnonzero((kind > 0) & ~continues[1:])
    return _spans(data, byte_starts[firsts], byte_starts[lasts + 1]), np.searchsorted(firsts, string_starts)


def _spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.LargeBinaryArray:
    offsets = ragged.offsets_of(ends - starts)
    return ragged.strings_from(data[np.repeat(starts - offsets[:-1], ends - starts) + np.arange(offsets[-1])], offsets)


def character_ngrams(words: pa.Array, lengths: tuple[int, int]) -> Fragments:
    """The character n-grams of each `<word>`, by start and then length."""
    marks = [pa.scalar(text, pa.large_string()) for text in (WORD_START, WORD_END, "")]
    marked = pc.binary_join_element_wise(marks[0], words.cast(pa.large_string()), *marks[1:])
    data, byte_starts, word_starts = _characters(marked)
    word_end = word_starts[1:][ragged.owners(word_starts)]  # (characters,)
    ends = np.arange(len(word_end))[:, None] + np.arange(lengths[0], lengths[1] + 1)  # (characters, lengths)
    fits = ends <= word_end[:, None]
    firsts = np.nonzero(fits)[0]
    return _spans(data, byte_starts[firsts], byte_starts[ends[fits]]), np.searchsorted(firsts, word_starts)
