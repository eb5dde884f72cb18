"""Bytes in any common encoding to UTF-8 with Unix line ends."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from canonode.errors import InputError
from canonode.tables.options import option

GUESSED_LINES = 500

_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
)
_LIKELY = [
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8_r", "mac_roman"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949", "cp850", "iso8859_2"),
]
# What other code pages look like when read as Windows-1252.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{4}|[A-Za-z][³¹¾¼±¶¿¥£‡ˆ‰‹›ƒ†‚„][A-Za-z]|[a-z][ŽŠŒŸÀ-Þ][a-z]")


class Decoded(NamedTuple):
    data: bytes
    encoding: str
    guessed: bool


def decode(origin: str, data: bytes, encoding: str | None) -> Decoded:
    name = encoding or marked_encoding(data) or "UTF-8"
    guessed = False
    try:
        data = _to_utf8(data, name)
    except UnicodeError as error:
        guess = _legacy_encoding(data) if encoding is None and name == "UTF-8" else None
        if guess is None:
            start = getattr(error, "start", 0)
            line = data[:start].decode(name, errors="replace").count("\n") + 1 if start else 1
            raise undecodable(origin, line, data[start : start + 4], name) from error
        data, name, guessed = _to_utf8(data, guess), guess, True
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
    return Decoded(data, name, guessed)


def undecodable(origin: str, line: int, found: bytes, encoding: str) -> InputError:
    return InputError(
        f"{origin}, line {line}: the bytes {found!r} are not {encoding} text. Mend the file, or name its "
        f"encoding with {option('encoding')}."
    )


def telling_lines(data: bytes) -> Iterator[bytes]:
    """The lines that are not ASCII. The first `GUESSED_LINES` of them decide a guess."""
    return (line[0] for line in re.finditer(rb"^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*", data, re.MULTILINE))


def _to_utf8(data: bytes, encoding: str) -> bytes:
    if codecs.lookup(encoding).name != "utf-8":
        return data.decode(encoding).encode()
    if not data.isascii():
        # Checking in blocks avoids a copy up to four times the file's size.
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for start in range(0, len(data), 2**24):
                decoder.decode(data[start : start + 2**24], final=start + 2**24 >= len(data))
        except UnicodeDecodeError:
            data.decode()
    return data


def marked_encoding(data: bytes) -> str | None:
    for mark, name in _MARKS:
        if data.startswith(mark):
            return name
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    return None


def _is_central_european(sample: bytes) -> bool:
    """Whether Windows-1250 gives Latin words with a few accented letters, and no symbols inside them."""
    text = sample.decode("cp1250", errors="replace")
    accented = re.findall(r"[^\x00-\x7f„“”–]", text)
    return (
        "".join(accented).isalpha()
        and len(accented) < len(re.findall("[a-z]", text)) / 2
        and not re.search(r"[^\x00-\x7f]{4}|[a-z][ŠŚŤŽŹŁĄŞŻĽ]", text)
    )


def _legacy_encoding(data: bytes) -> str | None:
    if data.startswith(codecs.BOM_UTF8) or b"\x00" in data[:4096]:
        return None
    sample = b"\n".join(islice(telling_lines(data), GUESSED_LINES))
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) - broken > broken:
        return None
    western = sample.decode("cp1252", errors="replace")
    candidates = []
    # Detectors confuse the Latin code pages on short samples, so the commonest gets the first say.
    if len(_NOT_WESTERN.findall(western)) * 20 < len(re.findall(r"[^\x00-\x7f]+", western)):
        candidates.append("Windows-1252")
    elif _is_central_european(sample):
        candidates.append("Windows-1250")
    else:
        from charset_normalizer import from_bytes

        candidates += [match.encoding for match in from_bytes(sample, cp_isolation=_LIKELY)]
    for candidate in (*candidates, "Windows-1252", "mac_roman"):
        try:
            data.decode(candidate)
        except UnicodeDecodeError:
            continue
        return candidate
    return None
