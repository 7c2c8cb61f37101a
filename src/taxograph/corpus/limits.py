"""Limits on input size. Readers check each limit before they load the rest of the input."""

from pathlib import Path

from taxograph.utils.exceptions import InputError

MAX_BYTES = 1_000_000_000
MAX_DOCUMENTS = 1_000_000
MAX_CHARACTERS = 5_000_000  # per document: title and text
MAX_LINE_CHARACTERS = 20_000_000  # per line or record of a file, with all its fields
FIELD_OVERHEAD_CHARACTERS = 50  # counted per line of a tagged record, for the memory of its Python objects
MAX_COMPRESSION_RATIO = 100  # of an archive that decompresses to more than MIN_SUSPECT_BYTES
MIN_SUSPECT_BYTES = 50_000_000
MAX_WORKSHEET_CELLS = 50_000_000  # in the rectangle that encloses a worksheet's values
MAX_WORKBOOK_MEMORY_BYTES = 500_000_000  # plus WORKBOOK_MEMORY_FACTOR times the size of the file
WORKBOOK_MEMORY_FACTOR = 20
MAX_WORKBOOK_SECONDS = 300
MAX_WORD_XML_BYTES = 50_000_000
MAX_HTML_TAGS = 500_000
MAX_PDF_MEMORY_BYTES = 500_000_000
MAX_PDF_SECONDS = 60


class LimitError(InputError):
    """An input exceeds a limit on size, memory or time."""


def check_byte_count(byte_count: int, source: str | Path) -> None:
    """Raise LimitError if `byte_count`, the uncompressed size of `source`, exceeds MAX_BYTES."""
    if byte_count > MAX_BYTES:
        raise LimitError(
            f"{source} contains {byte_count / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:,.0f} MB. "
            "Split it, or remove the unused columns."
        )


def check_decompressed_size(byte_count: int, compressed_byte_count: int, source: str | Path) -> None:
    """Raise LimitError if `byte_count`, the decompressed size of `source`, exceeds MAX_BYTES or the ratio limit."""
    check_byte_count(byte_count, source)
    if byte_count > max(MIN_SUSPECT_BYTES, MAX_COMPRESSION_RATIO * compressed_byte_count):
        raise make_decompression_error(source, byte_count)


def make_decompression_error(source: str | Path, byte_count: int) -> LimitError:
    """Return the error for `source`, which decompresses to at least `byte_count` bytes."""
    return LimitError(
        f"{source} decompresses to {byte_count / 1e6:,.0f} MB or more, which exceeds the limit for such a file. "
        "Save its content as plain text or CSV, or remove it."
    )


def check_document_count(document_count: int, source: str | Path) -> None:
    """Raise LimitError if `document_count`, the number of documents in `source`, exceeds MAX_DOCUMENTS."""
    if document_count > MAX_DOCUMENTS:
        raise LimitError(f"{source} has more than {MAX_DOCUMENTS:,} documents, which is the limit. Split or sample it.")


def make_document_length_error(location: str) -> LimitError:
    """Return the error for the document at `location`, whose length exceeds MAX_CHARACTERS."""
    return LimitError(
        f"{location}: a document exceeds the limit of {MAX_CHARACTERS:,} characters. Shorten or split it."
    )
