"""Turns a column of text into word ids.

A kernel cuts the bytes at ASCII separators and numbers the chunks. Unicode, stop words and character n-grams are
then dealt with once for each distinct chunk, not once for each token.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.arrays.jit import kernel, u64
from gramsift.transforms.core.arrays.stable_hash import PADDING
from gramsift.transforms.core.arrays.string_table import StringTable
from gramsift.transforms.core.errors import InputError
from gramsift.transforms.core.settings.features import TextOptions
from gramsift.transforms.core.tokenize import splitting

TOKENIZER_VERSION = 1

_SCAN_BYTES = 1 << 18  # a stretch of text and its spans stay in the cache between the two kernels
_REFINE_BYTES = 1 << 20  # splitting needs some 40 bytes of scratch for each byte
_IN_CHUNK = 256
MATCH_MARK = 0xFF  # never part of UTF-8, so it can stand for a match of the pattern


@dataclasses.dataclass(frozen=True)
class Tokens:
    """A batch of tokenized rows. A row is any number of runs, and no n-gram crosses from one run to the next."""

    words: pa.LargeBinaryArray  # distinct
    ids: np.ndarray  # (tokens,) int32 into `words`
    run_offsets: np.ndarray  # (runs + 1,) into `ids`
    row_offsets: np.ndarray  # (rows + 1,) into the runs
    dropped: int = 0

    def ngrams_per_run(self, lengths: range) -> np.ndarray:
        tokens = np.diff(self.run_offsets)
        return sum((np.maximum(tokens - (length - 1), 0) for length in lengths), np.zeros_like(tokens))

    def spell(self, columns: list[np.ndarray]) -> pa.LargeBinaryArray:
        """The text of n-grams, given one array of word ids for each position."""
        parts = [self.words.take(ids) for ids in columns]
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, pa.scalar(b" ", pa.large_binary()))

    def spell_at(self, starts: np.ndarray, length: int) -> pa.LargeBinaryArray:
        """The text of the n-grams that begin at these tokens."""
        return self.spell([self.ids[starts + word] for word in range(length)])


@kernel
def _find_chunks(
    data: np.ndarray, offsets: np.ndarray, table: np.ndarray, mapped: np.ndarray, edges: np.ndarray, ends: np.ndarray
) -> None:
    """Maps each byte through `table`, and notes where chunks begin and end, with no branch on the data."""
    count = u64(0)
    for string in range(len(ends)):
        at, end, inside = u64(offsets[string]), u64(offsets[string + 1]), u64(0)
        while at < end:
            entry = u64(table[data[at]])
            mapped[at] = entry
            edges[count] = at
            count += (entry >> u64(8)) ^ inside
            inside = entry >> u64(8)
            at += u64(1)
        edges[count] = end
        count += inside
        ends[string] = count >> u64(1)


@functools.cache
def _byte_tables(pattern: str, keep_case: bool) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's table of [in a chunk: 1 bit | mapped byte], and which bytes make a chunk need splitting again."""
    mapped = np.arange(256, dtype=np.uint16)
    if not splitting.is_character_class(pattern):
        return mapped | np.where(mapped == MATCH_MARK, 0, _IN_CHUNK).astype(np.uint16), np.zeros(256, bool)
    if not keep_case:
        mapped[ord("A") : ord("Z") + 1] += ord("a") - ord("A")
    plain = np.append(~splitting.matching(mapped[:128], pattern), np.zeros(128, bool))
    # NFC can join a letter, <, = or > to the mark after it, so none of them may be cut off before NFC.
    composes = np.array([byte >= 128 or chr(byte).isalpha() or chr(byte) in "<=>" for byte in range(256)])
    unsettled = ~plain | (mapped != np.arange(256))
    return mapped | np.where(plain | composes, _IN_CHUNK, 0).astype(np.uint16), unsettled


def _holding(strings: pa.Array, marked_bytes: np.ndarray) -> np.ndarray:
    """Whether each string holds one of the marked bytes."""
    data, offsets = ragged.bytes_of(strings)
    marked = np.frombuffer(data.tobytes().translate(marked_bytes.tobytes()), bool)  # indexing would widen each byte
    return ragged.sum_lists(marked, offsets) > 0 if marked.any() else np.zeros(len(strings), bool)


def _byte_set(members: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(members))


class Tokenizer:
    """Gathers rows with `add`, so that many small batches share one table of words, and then `finish`es once."""

    def __init__(self, options: TextOptions) -> None:
        splitting.check_pattern(options.split_on)
        self._options = options
        self._chunks = StringTable()
        self._ids = [np.zeros(0, np.int32)]
        self._run_lengths = [np.zeros(0, np.int64)]
        self._row_lengths = [np.zeros(0, np.int64)]

    def add(self, column: pa.Array) -> None:
        strings, offsets = ragged.cells_of(column)
        if self._options.pretokenized:
            self._ids.append(self._chunks.add(strings.cast(pa.large_string()) if _is_integer(strings) else strings))
            self._run_lengths.append(np.diff(offsets))
            self._row_lengths.append(np.ones(len(column), np.int64))
            return
        self._row_lengths.append(np.diff(offsets))
        if not splitting.is_character_class(self._options.split_on):
            text = splitting.normalized(strings, self._options.keep_case)
            strings = pc.replace_substring_regex(text, self._options.split_on, bytes([MATCH_MARK]))
        data, offsets = ragged.bytes_of(strings)
        for first, last in ragged.cut_points(offsets, _SCAN_BYTES):
            self._scan(data[offsets[first] : offsets[last]], offsets[first : last + 1] - offsets[first])

    def _scan(self, data: np.ndarray, offsets: np.ndarray) -> None:
        data.flags.writeable = False  # one compiled variant serves all buffers
        table, _ = _byte_tables(self._options.split_on, self._options.keep_case)
        mapped = np.empty(len(data) + PADDING, np.uint8)
        edges = np.empty(len(data) + len(offsets), np.int64)
        chunk_offsets = np.zeros(len(offsets), np.int64)
        _find_chunks(data, offsets, table, mapped, edges, chunk_offsets[1:])
        if data.max(initial=0) >= 128:  # NFC comes before lower case, so a letter that a mark may follow keeps its own
            before = np.flatnonzero((data[1:] >= 128) & (data[:-1] < 128))
            mapped[before] = data[before]
        self._ids.append(self._chunks.add_spans(mapped, edges[: 2 * chunk_offsets[-1]], len(data)))
        self._run_lengths.append(np.diff(chunk_offsets))

    def finish(self, keep_every_token: bool = False) -> Tokens:
        """`keep_every_token` also keeps the tokens that a vocabulary's text file cannot hold."""
        options = self._options
        runs, rows = (ragged.offsets_of(np.concatenate(lengths)) for lengths in (self._run_lengths, self._row_lengths))
        tokens = Tokens(self._chunks.strings(), np.concatenate(self._ids), runs, rows)
        self._ids.clear()
        if not options.pretokenized:
            _, unsettled = _byte_tables(options.split_on, options.keep_case)
            tokens = _replace(tokens, _holding(tokens.words, unsettled), self._split)
        if not keep_every_token:
            empty = ragged.to_numpy(pc.binary_length(tokens.words)) == 0
            kept = _replace(tokens, empty | _holding(tokens.words, _byte_set(b"\r\n")), _nothing)
            tokens = dataclasses.replace(kept, dropped=len(tokens.ids) - len(kept.ids))
        if options.stop_words:
            stopped = pc.is_in(tokens.words, stop_tokens(options))
            tokens = _replace(tokens, ragged.to_numpy(stopped), _nothing)
        if lengths := options.char_ngrams:
            everything = np.ones(len(tokens.words), bool)
            tokens = _replace(tokens, everything, lambda words: splitting.character_ngrams(words, lengths))
        if options.ngrams[1] > 1 and (spaced := _holding(tokens.words, _byte_set(b" "))).any():
            word = tokens.words[int(spaced.argmax())].as_py().decode(errors="replace")
            raise InputError(
                f"The token {word[:80]!r} holds a space. An n-gram is its words joined by a space, so such tokens "
                "need --ngrams 1, or a --split-on that splits on spaces too."
            )
        return tokens

    def _split(self, chunks: pa.Array) -> splitting.Fragments:
        text = splitting.normalized(chunks, self._options.keep_case)
        return splitting.split_on_class(text, self._options.split_on, not self._options.char_ngrams)


def tokenize(column: pa.Array, options: TextOptions) -> Tokens:
    tokenizer = Tokenizer(options)
    tokenizer.add(column)
    return tokenizer.finish()


@functools.lru_cache(maxsize=16)
def stop_tokens(options: TextOptions) -> pa.LargeBinaryArray:
    """The stop words as the tokenizer would see them: `Don't` stops `don` and `t`."""
    words = pa.array(options.stop_words, pa.large_string())
    plain = dataclasses.replace(options, stop_words=(), ngrams=(1, 1), char_ngrams=None)
    tokens = tokenize(words, plain)
    return tokens.words


def _is_integer(strings: pa.Array) -> bool:
    return bool(pa.types.is_integer(strings.type))


def _nothing(words: pa.Array) -> splitting.Fragments:
    return words[:0], np.zeros(len(words) + 1, np.int64)


def _replace(tokens: Tokens, chosen: np.ndarray, rewrite: Callable[[pa.Array], splitting.Fragments]) -> Tokens:
    """Puts, in the place of each chosen word, the pieces that `rewrite` makes of it."""
    if not chosen.any():
        return tokens
    table = StringTable(len(tokens.words))
    piece_ids = [table.add(tokens.words.filter(~chosen))]
    piece_counts = [np.ones(table.size, np.int64)]
    words = tokens.words.filter(chosen)
    for first, last in ragged.cut_points(ragged.bytes_of(words)[1], _REFINE_BYTES):
        pieces, offsets = rewrite(words[first:last])
        piece_ids.append(table.add(pieces))
        piece_counts.append(np.diff(offsets))
    counts = np.concatenate(piece_counts)
    lists = pa.LargeListArray.from_arrays(ragged.offsets_of(counts), np.concatenate(piece_ids))
    by_word = lists.take(np.argsort(np.argsort(chosen, kind="stable"), kind="stable"))
    if (counts == 1).all():
        return dataclasses.replace(tokens, words=table.strings(), ids=ragged.to_numpy(by_word.values)[tokens.ids])
    by_token = by_word.take(tokens.ids)
    ids, run_offsets = np.array(by_token.values), ragged.to_numpy(by_token.offsets)[tokens.run_offsets]
    return dataclasses.replace(tokens, words=table.strings(), ids=ids, run_offsets=run_offsets)
