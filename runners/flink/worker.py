"""The Python process that a Flink task pipes its records through. It serves one task after another.

Both directions carry frames of (kind, order, key, value), as `PipeJob.java` describes. The two sides take turns, so
neither pipe can fill up: Java writes frames until PAUSE or END, and Python answers until NEXT, DONE or a failure.
"""

import collections
import itertools
import os
import struct
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from gramsift.runners.stages import executor

# Kinds from 0 up are channels.
_PAUSE, _END, _NEXT, _DONE, _FAILED, _FAILED_FOR_GOOD, _MAIN = -2, -3, -4, -5, -6, -7, -8
_HEADER = struct.Struct(">iqii")  # kind, order, and the lengths of key and value

# It keeps the pipes to itself before anything can print, and reports in a frame if gramsift cannot be imported.
_PROGRAM = f"""
import sys
sys.path = [folder for folder in sys.path if folder]  # or a folder of the user's could shadow a module
import os, struct, traceback
source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
try:
    from {__name__} import serve
except Exception:
    text = traceback.format_exc().encode(errors="replace")
    sink.write(struct.pack({_HEADER.format!r}, {_FAILED_FOR_GOOD}, 0, 0, len(text)) + text)
    sink.flush()
    while source.read(1 << 16):
        pass
else:
    serve(source, sink)
"""


class _Frame(NamedTuple):
    kind: int
    order: int
    key: bytes
    value: bytes


def command(python: str) -> list[str]:
    return [python, "-c", _PROGRAM]


class _Pipe:
    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink

    def _exactly(self, size: int) -> bytes:
        if len(data := self._source.read(size)) < size:
            os._exit(0)  # Java has no more use for us
        return data

    def read(self) -> _Frame:
        kind, order, key_size, value_size = _HEADER.unpack(self._exactly(_HEADER.size))
        return _Frame(kind, order, self._exactly(key_size), self._exactly(value_size))

    def write(self, kind: int, key: bytes = b"", order: int = 0, value: bytes = b"") -> None:
        self._sink.write(_HEADER.pack(kind, order, len(key), len(value)) + key)
        self._sink.write(value)
        if kind < 0:
            self._sink.flush()

    def records(self) -> Iterator[_Frame]:
        """A task's input. Each turn's frames are all read before the first is given out."""
        while True:
            turn = collections.deque([self.read()])
            while turn[-1].kind not in (_PAUSE, _END):
                turn.append(self.read())
            last = turn.pop()
            while turn:
                yield turn.popleft()
            if last.kind == _END:
                return
            self.write(_NEXT)


def _run_task(pipe: _Pipe, start: _Frame) -> bytes:
    sides: dict[int, list[bytes]] = collections.defaultdict(list)
    frames, report = pipe.records(), b""
    for frame in frames:
        if frame.kind != _MAIN:
            sides[frame.kind].append(frame.value)
            continue
        main = map(_main_record, itertools.chain([frame], frames))
        report = executor.run_task(start.value, start.order, sides, main, pipe.write)
        collections.deque(main, maxlen=0)
    return report


def _main_record(frame: _Frame) -> tuple[bytes, bytes]:
    if frame.kind != _MAIN:
        raise RuntimeError("Flink gave a task a side input after its main input.")
    return frame.key, frame.value


def _end_with(parent: int) -> None:
    """A long step reads nothing from the pipe, and so would not notice that Java is gone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def serve(source: BinaryIO, sink: BinaryIO) -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    pipe = _Pipe(source, sink)
    while True:
        start = pipe.read()
        try:
            pipe.write(_DONE, value=_run_task(pipe, start))
        except Exception as error:
            kind = _FAILED_FOR_GOOD if executor.is_final(error) else _FAILED
            pipe.write(kind, value=executor.account_of(error).encode())
            os._exit(1)
