"""Writing one stretch of a file, of which other processes may write the rest."""

import io
import os
import sys
from contextlib import suppress
from typing import Any, BinaryIO

_BYTES_BETWEEN_HINTS = 1 << 24


class Stretch(io.RawIOBase):
    """Stands for the whole of `file`, but drops what falls outside the bytes from `start` to `stop`.

    What is written sets off for the disk at once, so that little is left for the last `fsync` to wait for.
    """

    def __init__(self, file: BinaryIO, start: int = 0, stop: int = sys.maxsize) -> None:
        self._file, self.start, self._stop = file, start, stop
        self._position, self._sent = 0, start
        file.seek(start)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        first, view = self._position, memoryview(data)
        self._file.write(view[max(self.start - first, 0) : max(self._stop - first, 0)])
        self._position += len(view)
        if (unsent := self._position - self._sent) >= _BYTES_BETWEEN_HINTS and hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._file.fileno(), self._sent, unsent, os.POSIX_FADV_DONTNEED)
            self._sent = self._position
        return len(view)
