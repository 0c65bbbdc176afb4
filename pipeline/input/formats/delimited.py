"""CSV and TSV. Our scan finds the rows and the bad ones among them; Arrow parses the rest."""

import csv
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gramsift.pipeline.input import column_types, streams
from gramsift.pipeline.input.formats.blocks import HEAD_BYTES, Block, BlockReader, Scan, joined
from gramsift.pipeline.input.formats.quoting import CELLS_SHIFT, FILLED, SEVERAL_LINES, STRAY_QUOTE, scan_rows
from gramsift.pipeline.input.reader import RawRows, Wanted
from gramsift.transforms.core.arrays import ragged
from gramsift.transforms.core.errors import InputError

_TITLE_ROWS = 20  # how far down a header is looked for
_BARE_QUOTES = "If quotes are part of the text, pass --quote none"


class _Header(NamedTuple):
    matches: int  # how many wanted columns it has
    names: list[str]
    delimiter: str
    end: int

    def rank(self) -> tuple[int, int, int]:
        return self.matches, -self.end if self.matches else 0, len(self.names)


@dataclasses.dataclass
class CsvReader(BlockReader):
    delimiter: str = ","
    quote: str | None = '"'
    width: int = 0
    positions: dict[str, int] = dataclasses.field(default_factory=dict)  # by wanted name
    label: str | None = None

    delimiters: ClassVar[str] = ",;\t|"
    missing_hint = " If the file has no header, name its columns with --columns; --delimiter says what parts them."

    def inspect(self, wanted: Wanted) -> list[str] | None:
        head = self.read_head()
        if not head.strip():
            return None
        self.quote = None if self.options.quote == "none" else self.options.quote or '"'
        if self.options.delimiter and self.options.delimiter == self.quote:
            raise InputError("--delimiter and --quote must differ.")
        present = [
            delimiter for delimiter in self.delimiters if delimiter.encode() in head or delimiter == self.delimiters[0]
        ]
        headers = [self._header(head, delimiter, wanted) for delimiter in self.options.delimiter or present]
        _, names, self.delimiter, end = max(headers, key=_Header.rank)
        if not names:
            return None
        self.first_row += end
        self.width, self.label = len(names), wanted.label
        self.stored_as = column_types.match_names(wanted.names, names, self.file.path)
        self.positions = {name: names.index(stored) for name, stored in self.stored_as.items()}
        if len(self.positions) < len(wanted.required) and "\ufffd" in "".join(names):
            raise InputError(f"{self.file.path}: the header {streams.NOT_UTF8}.")
        if self._quotes_are_guessed() and self._has_bare_quotes(head[end:], len(head) + 3 < HEAD_BYTES):
            self.quote = None
        self.types = dict.fromkeys(self.positions, column_types.STRING)
        if kept := self.positions.keys() - {*wanted.text, wanted.label, wanted.weight}:
            sample = next((self._parse(block).columns for block in self.samples()), {})
            for name in kept:
                cells = sample[name].to_pylist() if sample else []
                self.types[name] = column_types.guess_type(cell and cell.decode(errors="replace") for cell in cells)
        return names

    def _header(self, head: bytes, delimiter: str, wanted: Wanted) -> _Header:
        """The header, if `delimiter` is right: of the first rows, the one that names the most wanted columns."""
        ends, marks = scan_rows(head, delimiter, self.quote, last=True)
        filled = np.flatnonzero(marks & FILLED)[:_TITLE_ROWS].tolist()
        given = list(self.options.columns)
        sought = set(map(column_types.plain_name, given or wanted.names))
        best, widest = _Header(0, [], delimiter, 0), 0
        for row in filled:
            line = head[ends[row - 1] if row else 0 : ends[row]].decode(errors="replace")
            quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
            names = next(csv.reader([line], delimiter=delimiter, quotechar=self.quote, quoting=quoting))
            if given:
                fitting = int(np.count_nonzero(marks[filled] >> CELLS_SHIFT == len(given)))
                repeated = list(map(column_types.plain_name, names)) == list(map(column_types.plain_name, given))
                return _Header(fitting, given, delimiter, int(ends[row]) if repeated else 0)
            matches = len(sought & set(map(column_types.plain_name, names)))
            width = sum(map(bool, names))
            # One name can also be a cell of the data, so alone it counts only below rows that are narrower.
            if matches > max(1, best.matches) or (width > widest and not best.matches):
                best = _Header(matches, names, delimiter, int(ends[row]))
            if best.matches == len(sought):
                break
            widest = max(widest, width)
        return best

    def _quotes_are_guessed(self) -> bool:
        """TSV is written both with CSV's quoting and with none."""
        return self.delimiter == "\t" and self.quote is not None and self.options.quote is None

    def _has_bare_quotes(self, sample: bytes, whole: bool) -> bool:
        """Whether the rows are sound with quotes as text, and only so."""

        def sound(quote: str | None) -> bool:
            ends, marks = scan_rows(sample, self.delimiter, quote, whole)
            closed = not whole or len(sample) == ends[-1:].sum()
            return closed and not self._misshapen(marks).any()

        return not sound(self.quote) and sound(None)

    def _misshapen(self, marks: np.ndarray) -> np.ndarray:
        return (marks & FILLED > 0) & ((marks >> CELLS_SHIFT != self.width) | (marks & STRAY_QUOTE > 0))

    def scan(self, data: bytes, last: bool) -> Scan:
        ends, marks = scan_rows(data, self.delimiter, self.quote, last)
        unclosed = last and len(data) > ends[-1:].sum()
        return Scan(ends, marks, f"a quote opens and never closes. {_BARE_QUOTES}." if unclosed else None)

    def too_long(self) -> str:
        return f"{super().too_long()} A quote that never closes has the same effect. {_BARE_QUOTES}."

    def row_start_near(self, position: int) -> int | None:
        """A line starts either inside quotes or outside. Where both readings end a row, a row truly ends."""
        line = super().row_start_near(position)
        if line is None or not self.quote:
            return line
        for size in (HEAD_BYTES, self.options.max_row_bytes + self.overhead):
            window = streams.read_range(self.file.path, line, size)
            if self.quote.encode() in window:
                readings = [scan_rows(window, self.delimiter, self.quote, False, quoted)[0] for quoted in (False, True)]
                if len(agreed := np.intersect1d(readings[0], readings[1], assume_unique=True)):
                    return line + int(agreed[0])
        # With no quote in reach, an open one would make a row too long, which the shard before reports.
        return None if self.quote.encode() in window else line

    def read(self, start: int, stop: int | None) -> Iterator[RawRows]:
        return map(self._parse, self.blocks(start, stop))

    def _parse(self, block: Block) -> RawRows:
        misshapen = self._misshapen(block.marks)
        self._refuse_swallowed_rows(block, misshapen)
        faults = {row: self._fault(block.marks[row]) for row in np.flatnonzero(misshapen).tolist()}
        kept = np.flatnonzero((block.marks & FILLED > 0) & ~misshapen)
        if not len(kept):
            return block.rows(kept, dict.fromkeys(self.positions, pa.array([], column_types.BINARY)), faults)
        data = joined(block.raw if len(kept) == len(block.raw) else block.raw.take(kept))
        if data[:3].to_pybytes() == "\ufeff".encode():  # Arrow would drop it from whichever row starts a block
            data = pa.py_buffer(b"\n" + data.to_pybytes())
        names = [str(position) for position in range(self.width)]
        included = {names[position]: column_types.BINARY for position in self.positions.values()}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, quote_char=self.quote or False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=included, include_columns=list(included)),
        )
        found = {name: table[names[position]].combine_chunks() for name, position in self.positions.items()}
        if self.label in found:
            found[self.label] = ragged.empty_as_null(found[self.label])
        return block.rows(kept, found, faults)

    def _fault(self, mark: int) -> str:
        if mark & STRAY_QUOTE:
            return f"text follows a closing quote. {_BARE_QUOTES}"
        return (
            f"the row has {mark >> CELLS_SHIFT} cells, not {self.width}. A cell that holds {self.delimiter!r} needs "
            "quotes around it; see also --delimiter and --quote"
        )

    def _refuse_swallowed_rows(self, block: Block, misshapen: np.ndarray) -> None:
        """A bare quote can join several rows into one. That is never skipped: nobody could count what was lost."""
        suspects = np.flatnonzero(block.marks & SEVERAL_LINES)
        doubtful = block.marks[suspects] & STRAY_QUOTE > 0
        if self._quotes_are_guessed() and len(suspects):
            rows = block.raw.take(suspects)
            lines = pc.count_substring_regex(rows, r"[\r\n]+[^\r\n]").to_numpy() + 1
            doubtful |= misshapen[suspects] | (pc.count_substring(rows, "\t").to_numpy() == lines * (self.width - 1))
        for row in itertools.compress(suspects, doubtful):
            raise InputError(
                f"{self.file.path}, {block.place(int(row))}: a quote opens here and runs over lines that may be rows "
                f"of their own. {_BARE_QUOTES}; if they enclose cells, mend the row or pass --quote '{self.quote}'."
            )


class TsvReader(CsvReader):
    delimiters = "\t,;|"
