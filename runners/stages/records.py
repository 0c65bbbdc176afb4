"""How Beam's elements travel as an engine's records. Small elements share a record, so the engine sees few."""

import collections
import itertools
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from apache_beam.coders import WindowedValueCoder
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from gramsift.runners.stages.beam_internals import InputStream, OutputStream
from gramsift.runners.stages.plan import Channel, Route

Send = Callable[[int, bytes, bytes], None]  # a record's channel, key and value

RECORD_BYTES = 1 << 20  # a record is sent once it has this many. With a key it has no more: Flink's sorter has a limit.
_SPREAD_SINGLY = 4096  # a few elements may each stand for much work, such as a file to read, and must not share a task
_HELD_BYTES = 16 << 20  # of values that wait for others of their key; also of a group, before it goes to a file
_KEY_OVERHEAD = 1200  # what Python needs to hold one more key's stream
# A pack is values of one key. Its header has their number, their bytes, and their timestamp in microseconds.
_PACK_HEADER = struct.Struct("<qqq")
_END_OF_WINDOW = GlobalWindow().max_timestamp()


def _with_timestamps(coder: Any) -> Any:
    return WindowedValueCoder(coder).get_impl()


def _decoded(data: bytes, coder: Any) -> Iterator[Any]:
    stream = InputStream(data)
    while stream.size():
        yield coder.decode_from_stream(stream, True)


class ElementWriter:
    """Writes a channel whose records have no key."""

    def __init__(self, channel: Channel, coder: Any, send: Send) -> None:
        self._channel, self._coder, self._send = channel, _with_timestamps(coder), send
        self._stream, self._held, self._sent = OutputStream(), 0, 0

    def write(self, element: WindowedValue) -> None:
        self._coder.encode_to_stream(element, self._stream, True)
        self._held += 1
        spread = self._channel.route == Route.SPREAD
        if self._stream.size() >= RECORD_BYTES or (spread and self._held > self._sent // _SPREAD_SINGLY):
            self.flush()

    def flush(self) -> None:
        if self._held:
            data, self._stream = self._stream.get(), OutputStream()
            self._held, self._sent = 0, self._sent + self._held
            self._send(self._channel.number, b"", data)


def read_elements(values: Iterable[bytes], coder: Any) -> Iterator[WindowedValue]:
    coder = _with_timestamps(coder)
    return itertools.chain.from_iterable(_decoded(value, coder) for value in values)


class _Pack:
    __slots__ = ("count", "micros", "stream")

    def __init__(self) -> None:
        self.stream, self.count, self.micros = OutputStream(), 0, 0


class KeyedWriter:
    """Writes (key, value) elements as packs, cut into records. Joined in order, a key's records are its packs again."""

    def __init__(self, channel: Channel, coder: Any, send: Send) -> None:
        self._channel, self._send = channel, send
        self._keys, self._values = coder.key_coder().get_impl(), coder.value_coder().get_impl()
        self._packs: dict[bytes, _Pack] = collections.defaultdict(_Pack)
        self._held_bytes = 0

    def write(self, element: WindowedValue) -> None:
        key, value = element.value
        pack = self._packs[key := self._keys.encode_nested(key)]
        if combine := self._channel.time_combiner:
            pack.micros = combine(pack.micros, element.timestamp.micros) if pack.count else element.timestamp.micros
        before = pack.stream.size() if pack.count else -_KEY_OVERHEAD - len(key)
        self._values.encode_to_stream(value, pack.stream, True)
        pack.count += 1
        self._held_bytes += pack.stream.size() - before
        if self._held_bytes >= _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        for key, pack in self._packs.items():
            data = _PACK_HEADER.pack(pack.count, pack.stream.size(), pack.micros) + pack.stream.get()
            for start in range(0, len(data), RECORD_BYTES):
                self._send(self._channel.number, key, data[start : start + RECORD_BYTES])
        self._packs.clear()
        self._held_bytes = 0


class _Group:
    """A key's values, decoded a pack at a time. Beam lets user code read them more than once."""

    def __init__(self, packs: IO[bytes], coder: Any) -> None:
        self._packs, self._size, self._coder = packs, packs.tell(), coder

    def headers(self) -> Iterator[tuple[int, int, int]]:
        """Each leaves the file at its pack's values."""
        start = 0
        while start < self._size:
            self._packs.seek(start)
            yield (header := _PACK_HEADER.unpack(self._packs.read(_PACK_HEADER.size)))
            start += _PACK_HEADER.size + header[1]

    def __iter__(self) -> Iterator[Any]:
        for count, size, _ in self.headers():
            stream = InputStream(self._packs.read(size))
            yield from (self._coder.decode_from_stream(stream, True) for _ in range(count))

    def __len__(self) -> int:
        return sum(count for count, _, _ in self.headers())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def read_groups(records: Iterable[tuple[bytes, bytes]], channel: Channel, coder: Any) -> Iterator[WindowedValue]:
    """(key, values) for each run of records with one key. A small group's values are a list, as on Direct."""
    keys, values = coder.key_coder().get_impl(), coder.value_coder().get_impl()
    for key, run in itertools.groupby(records, lambda record: record[0]):
        # Not closed here: a later step of the bundle may still hold the group. The file goes when the group does.
        packs = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        for _, data in run:
            packs.write(data)
        small, group, time = packs.tell() <= _HELD_BYTES, _Group(packs, values), _END_OF_WINDOW
        if channel.time_combiner:
            time = Timestamp(micros=channel.time_combiner(micros for _, _, micros in group.headers()))
        yield WindowedValue((keys.decode_nested(key), [*iter(group)] if small else group), time, (GlobalWindow(),))
