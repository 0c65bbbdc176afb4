"""The core's tokenizer, in TF ops. Every function takes and returns rows: ragged tensors of shape [rows, None]."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_text

from gramsift.transforms.core.settings.features import DEFAULT_SPLIT, TextOptions
from gramsift.transforms.core.tokenize import splitting
from gramsift.transforms.core.tokenize.tokenizer import MATCH_MARK, stop_tokens
from gramsift.transforms.tft.tensors import as_strings, keep_where, with_splits

_MARK = bytes([MATCH_MARK])
_CASED = 0x20000  # no later character has a case
_SURROGATES = slice(0xD800, 0xE000)


def ngrams_of(strings: tf.RaggedTensor, options: TextOptions) -> tf.RaggedTensor:
    """Each row's n-grams, by start and then length."""
    if options.pretokenized:
        strings = as_strings(strings)
        runs = strings.with_values(_valid(strings.values))
    else:
        runs = _split(_normalized(strings.values, options), options)  # a run for each string
    runs = keep_where(runs, tf.strings.regex_full_match(runs.values, r"[^\r\n]+"))
    if options.stop_words:
        runs = keep_where(runs, ~_is_in(runs.values, stop_tokens(options).to_pylist()))
    if options.char_ngrams:
        marked = tf.strings.join([splitting.WORD_START, runs.values, splitting.WORD_END])
        runs = _regrouped(_windows(_characters(marked), options.char_ngrams, ""), runs)
    elif options.ngrams[1] > 1:
        runs = _windows(_without_spaces(runs), options.ngrams, " ")
    return runs if options.pretokenized else _regrouped(runs, strings)


def _regrouped(parts: tf.RaggedTensor, owners: tf.RaggedTensor) -> tf.RaggedTensor:
    """`parts` has a row for each value of `owners`. Joins those of each of its rows."""
    return with_splits(parts.values, tf.gather(parts.row_splits, owners.row_splits))


def _valid(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8", errors="strict")


@functools.cache
def _lower_case_shifts() -> np.ndarray:
    """What Arrow's lower case adds to each code point. The last is 0, and serves all later ones."""
    codes = np.arange(_CASED, dtype="<i4")
    codes[_SURROGATES] = 0
    lowered = pc.utf8_lower(pa.scalar(codes.tobytes().decode("utf-32-le"))).as_py()
    return np.frombuffer(lowered.encode("utf-32-le"), "<i4") - codes


def _normalized(strings: tf.Tensor, options: TextOptions) -> tf.Tensor:
    if options.keep_case:
        return tensorflow_text.normalize_utf8(_valid(strings), "NFC")
    strings = tensorflow_text.normalize_utf8(strings, "NFC")
    # For UTF-8, `tf.strings.lower` stops at a NUL, looks at a letter's neighbours, and knows another Unicode.
    codes, shifts = tf.strings.unicode_decode(strings, "UTF-8", errors="strict"), _lower_case_shifts()
    lowered = codes.values + tf.gather(shifts, tf.minimum(codes.values, len(shifts) - 1))
    return tf.strings.unicode_encode(codes.with_values(lowered), "UTF-8")


def _split(strings: tf.Tensor, options: TextOptions) -> tf.RaggedTensor:
    if options.split_on == DEFAULT_SPLIT and not options.char_ngrams:
        strings = tf.strings.regex_replace(strings, splitting.SINGLE_CHARACTER_WORDS, r" \0 ")
    return tf.strings.split(tf.strings.regex_replace(strings, options.split_on, _MARK), _MARK)


def _characters(words: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.unicode_split(words, "UTF-8")


def _is_in(tokens: tf.Tensor, distinct: list[bytes]) -> tf.Tensor:
    """With no lookup table, which every way of exporting would have to track."""
    _, index = tf.unique(tf.concat([tf.constant(distinct, tf.string), tokens], 0))
    return index[len(distinct) :] < len(distinct)


def _without_spaces(runs: tf.RaggedTensor) -> tf.RaggedTensor:
    spaced = tf.boolean_mask(runs.values, tf.strings.regex_full_match(runs.values, r"[^ ]* .*"))
    message = "An n-gram is its words joined by a space, so these tokens need ngrams=1:"
    with tf.control_dependencies([tf.debugging.Assert(tf.size(spaced) == 0, [message, spaced])]):
        return runs.with_values(tf.identity(runs.values))


def _windows(runs: tf.RaggedTensor, lengths: tuple[int, int], separator: str) -> tf.RaggedTensor:
    """`tf.strings.ngrams`, but ordered by start and then length."""
    (low, high), count = lengths, tf.size(runs.values, tf.int64)
    padded = tf.concat([runs.values, tf.fill([high], "")], 0)
    shifted = [padded[shift : shift + count] for shift in range(high)]
    joined = tf.stack([tf.strings.join(shifted[:length], separator) for length in range(low, high + 1)], 1)
    left_in_run = tf.gather(runs.row_limits(), runs.value_rowids()) - tf.range(count)
    fits = left_in_run[:, None] >= tf.range(low, high + 1, dtype=tf.int64)  # (tokens, lengths), as `joined`
    return keep_where(with_splits(tf.reshape(joined, [-1]), runs.row_splits * (high - low + 1)), tf.reshape(fits, [-1]))
