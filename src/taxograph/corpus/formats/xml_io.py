"""Streaming of untrusted XML."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

lazy import defusedxml
lazy from defusedxml import ElementTree

from taxograph.corpus import limits
from taxograph.utils.exceptions import InputError

_MAX_DEPTH = 200


class _BoundedReader:
    """Wraps a file, and raises InputError once `limits.MAX_LINE_CHARACTERS` are read without a reset of `size`."""

    def __init__(self, file: IO[Any], path: Path) -> None:
        self._file = file
        self._path = path
        self.size = 0

    def read(self, size: int) -> Any:
        block = self._file.read(size)
        self.size += len(block)
        if self.size > limits.MAX_LINE_CHARACTERS:
            raise limits.make_document_length_error(str(self._path))
        return block


def iter_xml_elements(file: IO[Any], path: Path, tag: str) -> Iterator[Element]:
    """Yield each complete element named `tag` in any namespace, and then release it.

    Parameters
    ----------
    file : file object
        The XML document.
    path : Path
        The source of `file`, for error messages.
    tag : str
        The local name of the elements.

    Raises
    ------
    InputError
        If the XML is malformed, declares entities, or has an element that is too large or too deep.
    """
    reader = _BoundedReader(file, path)
    depth = 0
    try:
        for event, element in ElementTree.iterparse(reader, events=("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > _MAX_DEPTH:
                raise limits.LimitError(f"{path} nests XML more than {_MAX_DEPTH} levels deep. Export it again.")
            if event == "end" and get_local_name(element) == tag:
                yield element
                element.clear()
                reader.size = 0
    except defusedxml.DefusedXmlException:
        raise limits.LimitError(
            f"{path} declares XML entities, which can expand without bound or read other files. Export it again."
        ) from None
    except ParseError as error:
        raise InputError(f"{path} is not valid XML ({error}). Export it again.") from None


def get_local_name(element: Element) -> str:
    """Return the tag of `element` without its namespace."""
    return element.tag.rpartition("}")[2]
