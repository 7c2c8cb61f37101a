"""Streaming of the members of zip archives (workbooks and Word documents) under a limit on decompression."""

import copy
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from taxograph.corpus import limits

# RuntimeError includes NotImplementedError, for an unsupported compression method, and an encrypted member.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

_BLOCK_BYTES = 1 << 20


def iter_archive_blocks(archive: zipfile.ZipFile, path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the member name and content of each decompressed block of `archive`, enforcing the limits on `path`."""
    compressed_bytes = path.stat().st_size
    limits.check_decompressed_size(sum(member.file_size for member in archive.infolist()), compressed_bytes, path)
    byte_count = 0
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("unsupported compression method")
        # zipfile stops at the declared size, which can be false. Other libraries read to the end of the stream.
        unbounded_member = copy.copy(member)
        unbounded_member.file_size = limits.MAX_BYTES + _BLOCK_BYTES
        with archive.open(unbounded_member) as file:
            while block := file.read(_BLOCK_BYTES):
                byte_count += len(block)
                limits.check_decompressed_size(byte_count, compressed_bytes, path)
                yield member.filename, block
