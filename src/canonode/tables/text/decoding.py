"""Bytes in any common encoding to UTF-8 with Unix line ends."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.unpacking import refuse_other_files
from canonode.tables.options import option

BLOCK_BYTES = 2**14

_USUAL = (
    *("ascii", "cp1252", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Each further candidate takes short Western files for its own, so rare ones have to be named by the user.
_LIKELY = (
    *(*_USUAL, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp850", "iso8859-2", "koi8-r", "mac-roman", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
# Fewer different accents than this fit any code page, and the detector would only be drawing lots.
_TELLING_BYTES = 5
_SAMPLE_BYTES = 2**14
_TOP_BYTES = 96  # holds an XML declaration
# In fours, so that taking one out leaves UTF-16 and UTF-32 in step.
_PLAIN_STRETCH = re.compile(rb"(?<=[\x01-\x7f]{20})(?:[\x01-\x7f]{4})+(?=[\x01-\x7f]{20})")


class Encoding(NamedTuple):
    name: str = "UTF-8"
    guessed: bool = False

    def notes(self, origin: str) -> list[str]:
        note = f"{origin} is not UTF-8; guessed {self.name}. To choose, pass {option('encoding')}."
        return [note] if self.guessed else []


def decode(
    origin: str, data: bytes, named: str | None, candidates: Sequence[str] | None = _LIKELY
) -> tuple[bytes, Encoding]:
    """The text as UTF-8, and the encoding that it had. With `candidates` None, that may be any."""
    refuse_other_files(origin, data)
    blocks = (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
    encoding = Encoding(named) if named else detect(blocks, candidates)
    try:
        data = _to_utf8(data, encoding.name)
    except UnicodeError as error:
        raise undecodable(origin, error, encoding.name) from error
    return tidied(origin, data), encoding


def detect(blocks: Iterable[bytes], candidates: Sequence[str] | None = _LIKELY) -> Encoding:
    """What chardet takes a file for, given its blocks of `BLOCK_BYTES`."""
    sample = _sample(blocks)
    if is_plain(sample):
        return Encoding()
    import chardet

    if candidates and len(set(sample) - set(range(128))) < _TELLING_BYTES:
        candidates = _USUAL
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=candidates, compat_names=False)
    name = found["encoding"]
    if name is None or name in ("ascii", "utf-8-sig"):
        return Encoding()
    if name.startswith("utf"):
        return Encoding(name.upper())
    return Encoding(name, guessed=found["mime_type"] != "text/xml")


def is_plain(data: bytes) -> bool:
    """Whether the bytes are ASCII text, which every candidate reads alike."""
    return data.isascii() and b"\x00" not in data


def _sample(blocks: Iterable[bytes]) -> bytes:
    """The text without its long stretches of ASCII: chardet weighs only the start of what it is given."""
    sample, was_plain = b"", False
    for block in blocks:
        if not (was_plain and is_plain(block)):
            top = 0 if sample else _TOP_BYTES
            sample += block[:top] + _PLAIN_STRETCH.sub(b"", block[top:])
            was_plain = is_plain(block)
            if len(sample) > _SAMPLE_BYTES:
                break
    return sample


def tidied(origin: str, data: bytes) -> bytes:
    """UTF-8 text with Unix line ends, and without the marks and padding that programs add."""
    if codecs.BOM_UTF8[:1] in data:
        # Files joined end to end have one at the start of each part.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
    data = data.rstrip(b"\x00\x1a")
    if b"\x00" in data and not re.search(rb"[\x01-\x08\x0e-\x19]", data[:4096]):
        # Fixed-width exports pad their cells with these.
        data = data.replace(b"\x00", b"")
    if b"\x00" in data:
        raise InputError(
            f"{origin} is not text, nor in a format that Canonode reads. Save it as CSV or Parquet, or if "
            f"it is text, name its encoding with {option('encoding')}."
        )
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def undecodable(origin: str, error: UnicodeError, encoding: str, lines_above: int = 0) -> InputError:
    data, start = getattr(error, "object", b""), getattr(error, "start", 0)
    above = data[:start].decode(encoding, errors="replace") if isinstance(data, bytes) else data[:start]
    line, found = lines_above + above.count("\n") + 1, data[start : start + 4]
    return InputError(
        f"{origin}, line {line}: the bytes {found!r} are not {encoding} text. Mend the file, or name its "
        f"encoding with {option('encoding')}."
    )


def _to_utf8(data: bytes, encoding: str) -> bytes:
    if codecs.lookup(encoding).name != "utf-8":
        return data.decode(encoding).encode()
    try:
        # Arrow checks the bytes in place, where Python would make a copy up to four times their size.
        offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        data.decode()  # to raise an error that says where
    return data
