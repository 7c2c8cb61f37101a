"""Reading of text files in UTF-8, UTF-16 or Windows-1252."""

import codecs
import functools
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

lazy import charset_normalizer

from taxograph.corpus import limits
from taxograph.utils.exceptions import InputError

_SAMPLE_BYTES = 1 << 20
# Excel preserves the bytes of a UTF-8 file that it opened as Windows-1252, and saves new text as Windows-1252.
_MIXED_ENCODING_HANDLER = "taxograph.cp1252_fallback"


def _decode_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    try:
        return error.object[error.start : error.end].decode("cp1252"), error.end
    except UnicodeDecodeError:
        raise error from None


codecs.register_error(_MIXED_ENCODING_HANDLER, _decode_as_cp1252)


def detect_encoding(path: Path) -> str:
    """Return the codec of `path`, from its first block that is not ASCII, so that a large file is never loaded."""
    with path.open("rb") as file:
        blocks = iter(functools.partial(file.read, _SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block[:2]), b"")
    has_wide_characters = b"\0" in sample[:4]
    # The library scores plausibility, and can prefer cp1252 or no match for valid UTF-8 with unusual characters.
    if not has_wide_characters and _is_mostly_utf8(sample):
        return "utf-8-sig"
    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if has_wide_characters else ["utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False).best()
    if match is None:
        raise _make_encoding_error(path, "is not UTF-8, UTF-16 or Windows-1252 text")
    return match.encoding


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    """Open `path` in its detected encoding, and convert decoding errors to InputError."""
    try:
        with path.open(encoding=detect_encoding(path), errors=_MIXED_ENCODING_HANDLER, newline=newline) as file:
            yield file
    except UnicodeDecodeError as error:
        context = error.object[max(error.start - 20, 0) : error.end].decode(errors="replace")
        raise _make_encoding_error(path, f"has bytes that are not {error.encoding} text, in {context!r}") from None


def iter_lines(path: Path, newline: str | None = None) -> Generator[str]:
    """Yield the lines of `path`. A line above `limits.MAX_LINE_CHARACTERS` is refused before it is loaded."""
    with open_text(path, newline) as file:
        lines = iter(functools.partial(file.readline, limits.MAX_LINE_CHARACTERS), "")
        for line_number, line in enumerate(lines, 1):
            if len(line) == limits.MAX_LINE_CHARACTERS:
                raise limits.make_document_length_error(f"{path}, line {line_number}")
            yield line


def read_text(path: Path) -> str:
    """Return the content of `path`, after checking its size against `limits.MAX_BYTES`."""
    limits.check_byte_count(path.stat().st_size, path)
    with open_text(path) as file:
        return file.read()


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether most non-ASCII bytes are valid UTF-8. Reading such a file as cp1252 would corrupt it."""
    valid_byte_count = len(sample.decode(errors="ignore").encode())
    ascii_byte_count = len(sample.decode("ascii", errors="ignore"))
    return valid_byte_count - ascii_byte_count >= len(sample) - valid_byte_count


def _make_encoding_error(path: Path, cause: str) -> InputError:
    return InputError(f'{path} {cause}. Save it as UTF-8 (in Excel, as "CSV UTF-8").')
