"""The tokens of one short text, for a service that answers a request at a time.

The tokenizer's Arrow calls cost about a millisecond however short the text is. Where its rules depend on one character
at a time, `str.translate` can apply them, from a table that asks the tokenizer about each character once.
"""

import unicodedata

import numpy as np
import pyarrow as pa

from gramsift.transforms.core.settings.features import DEFAULT_SPLIT, TextOptions
from gramsift.transforms.core.tokenize import splitting
from gramsift.transforms.core.tokenize.tokenizer import stop_tokens

_BETWEEN = "\ud800"  # no valid text holds it
_MOST_REMEMBERED = 1 << 16


class _Characters(dict[int, str]):
    """What each code point becomes: itself in the right case, a break between tokens, or a token by itself."""

    def __init__(self, options: TextOptions) -> None:
        self._options = options

    def __missing__(self, code: int) -> str:
        options = self._options
        character = splitting.in_case(pa.array([chr(code)]), options.keep_case)[0].as_py()
        codes = np.array([ord(character)])
        alone = options.split_on == DEFAULT_SPLIT and not options.char_ngrams
        if splitting.matching(codes, options.split_on)[0]:
            character = _BETWEEN
        elif alone and splitting.matching(codes, splitting.SINGLE_CHARACTER_WORDS)[0]:
            character = _BETWEEN + character + _BETWEEN
        if len(self) < _MOST_REMEMBERED:
            self[code] = character
        return str(character)


class ShortTextTokenizer:
    def __init__(self, options: TextOptions) -> None:
        self._options, self._characters = options, _Characters(options)
        self._stopped = {word.decode() for word in stop_tokens(options).to_pylist()} if options.stop_words else set()

    @staticmethod
    def serves(options: TextOptions) -> bool:
        """Whether every token is sure to be free of spaces and line breaks, which need the tokenizer's checks."""
        if options.pretokenized or not splitting.is_character_class(options.split_on):
            return False
        return bool(splitting.matching(np.array(list(b" \r\n")), options.split_on).all())

    def tokens(self, text: str) -> list[str]:
        """Takes a text with no lone surrogate."""
        words = unicodedata.normalize("NFC", text).translate(self._characters).split(_BETWEEN)
        words = [word for word in words if word and word not in self._stopped]
        if not self._options.char_ngrams:
            return words
        low, high = self._options.char_ngrams
        return [
            marked[start : start + length]
            for marked in (splitting.WORD_START + word + splitting.WORD_END for word in words)
            for start in range(len(marked))
            for length in range(low, min(high, len(marked) - start) + 1)
        ]
